"""Write TensorFlow's types and arrays as the IR spells them."""

import json
from typing import Any

import numpy as np
import tensorflow as tf

from graphtool.exporters import constants
from graphtool.exporters.arrays import elements_text, scalar_text
from graphtool.exporters.tensorflow import private
from graphtool.ir.dialects.concealing import digest
from graphtool.ir.types import array_type, element_name


def type_of(tensor: Any) -> str:
    """A variable is a `Ref{f32[3]}`."""
    if tensor.dtype == tf.resource and (held := private.held_by(tensor)):
        return f"Ref{{{spelled_type(*held)}}}"
    return spelled_type(tensor.dtype, tensor.shape)


def spelled_type(dtype: Any, shape: Any) -> str:
    return element_name(dtype.name) + spelled_shape(shape)


def spelled_shape(shape: Any) -> str:
    """`?` is a size that is not known, and `*` a rank."""
    return array_type("", "*" if shape.rank is None else ["?" if size is None else size for size in shape])


def array_text(value: Any) -> str:
    array = np.asarray(value, object if isinstance(value, bytes) else None)
    return elements_text(array, write=string_text if array.dtype == object else scalar_text)


def string_text(content: bytes) -> str:
    try:
        text = json.dumps(content.decode(), ensure_ascii=False)
    except UnicodeDecodeError:
        text = f"0x{content.hex()}"
    return text if len(text) <= constants.MAX_WHOLE_LENGTH else f"{json.dumps(text[1:40])}…{digest(content)}"
