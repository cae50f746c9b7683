"""Sort an op's attributes into those that say what it computes, those that add nothing, and bookkeeping."""

import inspect
import re
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from graphtool.exporters import constants
from graphtool.exporters.tensorflow import private
from graphtool.exporters.tensorflow.values import array_text, spelled_shape, string_text
from graphtool.ir import Attributes
from graphtool.ir.dialects.annotations import CALLBACK_CODE
from graphtool.ir.dialects.concealing import digest
from graphtool.ir.types import element_name
from graphtool.usercode.frames import FrameMaker

# These hold a number or an id that depends on what else the process has made.
_NUMBERED = frozenset({"shared_name", "_gradient_op_type", "_XlaScope", "metadata", "debug_name"})
_NUMBER = re.compile(rb"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?:[-_:]\d+)+$")
# The settings of the process that traced, which are no part of the program.
_OF_THE_PROCESS = "config_proto"


class Settings(NamedTuple):
    stated: Attributes
    defaults: Attributes
    """With those that only repeat the types of the operands and the results."""
    bookkeeping: Attributes
    functions: list[tuple[str, str]]
    """The attribute that names each function of the library, and that name."""


def settings_of(op: Any) -> Settings:
    definition = op.op_def
    usual = {each.name: each.default_value for each in definition.attr if each.HasField("default_value")}
    ports = (*definition.input_arg, *definition.output_arg)
    implied = {name for port in ports for name in (port.type_attr, port.type_list_attr, port.number_attr)}
    stated, defaults, bookkeeping, functions = [], [], [], []
    for key, value in sorted(op.node_def.attr.items()):
        if held := [value.func] if value.HasField("func") else list(value.list.func):
            functions += [(key, each.name) for each in held]
        elif key != _OF_THE_PROCESS:
            pair = key, constants.abridged(_text(key, value))
            if key.startswith("_") and not key.startswith("_Xla"):
                bookkeeping.append(pair)
            elif key in implied or usual.get(key) == value or (key == "output_shapes" and ports):
                defaults.append(pair)
            else:
                stated.append(pair)
    if "token" in op.node_def.attr and op.outputs:
        stated += _code_of(private.python_callback(op.node_def.attr["token"].s.decode()))
    if op.device:
        stated.append(("device", op.device))
    return Settings(tuple(sorted(stated)), tuple(defaults), tuple(bookkeeping), functions)


def _code_of(callback: Any) -> list[tuple[str, str]]:
    # It imports JAX, which few of TensorFlow's graphs need.
    from graphtool.exporters.jax.fingerprints import code_digest

    found = code_digest([callback], FrameMaker().is_users) if callback else ""
    return [(CALLBACK_CODE, found)] if found else []


def _text(key: str, value: Any) -> str:
    field = value.WhichOneof("value")
    if field == "list":
        items = (_item(kind.name, item) for kind, items in value.list.ListFields() for item in items)
        return f"[{', '.join(items)}]"
    if field == "s" and key == "token" and (callback := private.python_callback(value.s.decode())):
        callback = inspect.unwrap(callback)
        return str(getattr(callback, "__qualname__", type(callback).__qualname__))
    if field == "s" and key in _NUMBERED:
        # A dataset's metadata is a serialised message, which starts with the length of its numbered name.
        return string_text(_NUMBER.sub(b"", value.s[2:] if key == "metadata" else value.s))
    return _item(field, getattr(value, field)) if field else "None"


def _item(field: str, item: Any) -> str:
    match field:
        case "s":
            return string_text(item)
        case "f":
            return str(np.float32(item))
        case "type":
            return element_name(tf.as_dtype(item).name)
        case "shape":
            return spelled_shape(tf.TensorShape(item))
        case "tensor" if item.dtype in (tf.variant, tf.resource):
            return digest(item.SerializeToString(deterministic=True))
        case "tensor":
            return array_text(tf.make_ndarray(item))
    return str(item)
