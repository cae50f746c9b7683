"""Name a concrete function's inputs, variables and results as the user's code does."""

import gc
import inspect
import re
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import tensorflow as tf

from graphtool.exporters.op_names import tidy_path
from graphtool.exporters.tensorflow import private
from graphtool.exporters.tensorflow.convert import TensorInput, argument_name
from graphtool.exporters.tensorflow.tracing import Trace, is_keras_layer, python_function
from graphtool.ir import STATE, WEIGHT
from graphtool.ir.types import array_type, element_name
from graphtool.usercode.frames import FrameMaker
from graphtool.usercode.reach import Reach
from graphtool.usercode.shapes import ArraySpec

# A data set in a global variable must not make naming slow.
_MAX_OBJECTS = 100_000
_UNNAMED = "Variable"
_BY_POSITION = re.compile(r"inputs(?:\[\d+\])*")
_MADE_UP_BY_KERAS = re.compile(r"(?:input_layer|keras_tensor|input(?=_\d))(?:_\d+)?")
_BOOKKEEPING = re.compile(r"[.']_(self|tf)_")


def inputs_of(trace: Trace, target: Any, frames: FrameMaker) -> list[TensorInput]:
    """One for each of the graph's inputs: the arguments' tensors, then what the function captures."""
    concrete = trace.concrete
    captured = concrete.captured_inputs
    placeholders = concrete.graph.inputs[: len(concrete.graph.inputs) - len(captured)]
    arguments = list(_arguments(trace))
    if len(arguments) != len(placeholders):
        arguments = [TensorInput(argument_name(each)) for each in placeholders]
    arguments = _with_keras_names(arguments, target)
    in_keras = _keras_variables()
    names = _variable_names(concrete.variables, in_keras, target, frames)
    # Freezing one of Keras' variables does not reach the TensorFlow variable inside it.
    roles = {id(each.handle): _role(in_keras.get(id(each.handle), each)) for each in concrete.variables}
    for each in captured:
        value = None if each.dtype in (tf.resource, tf.variant) else each
        arguments.append(TensorInput(names.get(id(each), "captured"), value=value, role=roles.get(id(each), "")))
    return arguments


def _role(variable: Any) -> str:
    return WEIGHT if variable.trainable else STATE


def output_names_of(concrete: Any) -> list[str]:
    names = [name for name, leaf in leaves("result", concrete.structured_outputs) if leaf is not None]
    return names if len(names) == len(concrete.graph.outputs) else []


def leaves(name: str, tree: Any) -> Iterator[tuple[str, Any]]:
    """In TensorFlow's order, and with a ragged or a sparse tensor as its parts."""
    if isinstance(tree, Mapping):
        children = [(f"[{key!r}]", tree[key]) for key in sorted(tree)]
    elif isinstance(tree, tuple) and hasattr(tree, "_fields"):
        children = [(f".{field}", child) for field, child in zip(tree._fields, tree, strict=True)]
    elif isinstance(tree, list | tuple):
        children = [(f"[{position}]", child) for position, child in enumerate(tree)]
    else:
        parts = tf.nest.flatten(tree, expand_composites=True)
        if len(parts) == 1:
            yield tidy_path(name), parts[0]
        else:
            yield from ((f"{tidy_path(name)}[{i}]", part) for i, part in enumerate(parts))
        return
    for step, child in children:
        yield from leaves(name + step, child)


def _arguments(trace: Trace) -> Iterator[TensorInput]:
    positional, named = trace.concrete.structured_input_signature or ((), {})
    given = [each.name for each in trace.arguments if not each.is_keyword]
    names = given + list(trace.concrete.function_type.parameters)[len(given) :]
    shapes = {path: leaf for each in trace.arguments for path, leaf in leaves(each.name, each.value)}
    for name, tree in (*zip(names, positional, strict=False), *sorted(named.items())):
        for path, spec in leaves(name, tree):
            if isinstance(spec, tf.TypeSpec):
                role = _role(spec) if hasattr(spec, "trainable") else ""
                yield TensorInput(path, _with_named_sizes(spec, shapes.get(path)), role=role)


def _with_keras_names(arguments: list[TensorInput], target: Any) -> list[TensorInput]:
    """Those given to `keras.Input`. A dictionary's key is the user's name already."""
    declared = getattr(target, "inputs", None) if is_keras_layer(target) else None
    if not isinstance(declared, list) or len(declared) > len(arguments):
        return arguments
    named = list(arguments)
    for position, (argument, tensor) in enumerate(zip(arguments, declared, strict=False)):
        name = getattr(tensor, "name", "")
        if name and _BY_POSITION.fullmatch(argument.label) and not _MADE_UP_BY_KERAS.fullmatch(name):
            named[position] = argument._replace(label=name, path=argument.label)
    return named


def _with_named_sizes(spec: Any, given: Any) -> str:
    if not isinstance(given, ArraySpec) or spec.shape.rank != len(given.dimensions):
        return ""
    pairs = zip(spec.shape, given.dimensions, strict=True)
    sizes = [size if size is not None else asked if isinstance(asked, str) else "?" for size, asked in pairs]
    return array_type(element_name(spec.dtype.name), sizes)


def _variable_names(variables: Any, in_keras: dict[int, Any], target: Any, frames: FrameMaker) -> dict[int, str]:
    """By the id of the handle. A name of its own wins where it is unique, and otherwise the path to it does."""
    own = {id(each.handle): each.name.rpartition(":")[0].replace("/", ".") for each in variables}
    # The TensorFlow variable inside one of Keras' loses its layer's name if it is made while tracing.
    own |= {key: each.path.replace("/", ".") for key, each in in_keras.items() if key in own}
    uses = Counter(own.values())
    vague = {key for key, name in own.items() if uses[name] > 1 or name.rpartition(".")[2] == _UNNAMED}
    if vague:
        for path, variable in _reachable_variables(target, frames):
            if (key := id(variable.handle)) in vague:
                vague.remove(key)
                own[key] = tidy_path(path)
    return own


def _keras_variables() -> dict[int, Any]:
    """Those of all layers, by the id of the handle."""
    if not (layer := getattr(sys.modules.get("keras"), "Layer", None)):
        return {}
    holders = [each for each in gc.get_objects() if layer in type(each).__mro__]
    variables = [variable for holder in holders for variable in getattr(holder, "variables", ())]
    return {id(each.value.handle): each for each in variables if isinstance(getattr(each, "value", None), tf.Variable)}


def _reachable_variables(target: Any, frames: FrameMaker) -> Iterator[tuple[str, Any]]:
    """Nearest first: from the object that is called, the function's closure and globals, then other modules."""
    function = python_function(target)
    code = getattr(function, "__func__", function)
    roots = [("self", private.owner_of(target))]
    if inspect.isfunction(code):
        roots += [*inspect.getclosurevars(code).nonlocals.items(), *code.__globals__.items()]
    for module in list(sys.modules.values()):
        if isinstance(file := getattr(module, "__dict__", {}).get("__file__"), str) and frames.is_users(file):
            roots += vars(module).items()
    reach = Reach(
        frames.is_users,
        enters=_may_hold_variables,
        max_items=_MAX_OBJECTS,
        max_objects=_MAX_OBJECTS,
        also_held=gc.get_referents,
    )
    for path, value, _ in reach.walk_named(each for each in roots if not each[0].startswith("__")):
        if isinstance(value, tf.Variable) and hasattr(value, "handle"):
            # A module wraps each list that it is given.
            yield path.replace("._storage[", "["), value


def _may_hold_variables(path: str, value: Any) -> bool:
    """Not what TensorFlow keeps beside them, which leads to the same variables by a stranger path."""
    if _BOOKKEEPING.search(path) or inspect.ismodule(value) or inspect.isclass(value) or inspect.isroutine(value):
        return False
    return isinstance(value, (tf.Module, Mapping, list, tuple)) or not type(value).__module__.startswith("tensorflow.")
