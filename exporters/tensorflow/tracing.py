"""Make a concrete function of whatever the target is."""

import functools
import inspect
import sys
from typing import Any, NamedTuple

import tensorflow as tf

from graphtool.errors import GraphtoolError
from graphtool.exporters.tensorflow import private
from graphtool.exporters.tensorflow.failures import explained_failures
from graphtool.exporters.tensorflow.origins import RecordedOrigins
from graphtool.usercode.binding import Argument, bind, call_with, with_options
from graphtool.usercode.calling import calling
from graphtool.usercode.frames import FrameMaker
from graphtool.usercode.inputs import given_by
from graphtool.usercode.shapes import ArraySpec
from graphtool.usercode.trace_options import TraceOptions

_Function = tf.types.experimental.PolymorphicFunction


class Trace(NamedTuple):
    concrete: Any
    arguments: list[Argument]
    """As they were given, with an `ArraySpec` for each `--shape`."""
    origins: RecordedOrigins


def trace(target: Any, name: str, inputs: Any, options: TraceOptions, frames: FrameMaker, is_lowered: bool) -> Trace:
    positional, named = given_by(inputs, options.inputs, lambda make, _: make()) if options.inputs else ([], [])
    positional, named = with_options(positional, named, options)
    origins = RecordedOrigins(frames)
    if isinstance(target, tf.types.experimental.ConcreteFunction):
        if positional or named:
            raise GraphtoolError(f"{name} is a concrete function, so its inputs are fixed", "Give it no arguments.")
        return Trace(target, [], origins)
    function = _as_tf_function(target, options.autograph)
    if function.input_signature is not None and (positional or named) and not is_lowered:
        print(f"Note: {name} has an input_signature, which sets the graph's types.", file=sys.stderr)
    if not positional and not any(key for key, _ in options.shapes) and not options.inputs:
        positional = _declared_inputs(target, function)
    arguments = bind(target.call if is_keras_layer(target) else _callable(target), name, positional, named)
    specs = [Argument(each.name, with_tensor_specs(each.value), each.is_keyword) for each in arguments]
    private.forget_traces()
    watched = calling(target, {each.name: each.value for each in specs}, frames)
    with explained_failures(frames), origins.recording(sys._getframe(), name), watched:
        return Trace(call_with(function.get_concrete_function, specs), arguments, origins)


def python_function(target: Any) -> Any:
    """The function that holds the target's code."""
    while isinstance(target, functools.partial):
        target = target.func
    function = target.call if is_keras_layer(target) else _callable(target)
    function = getattr(function, "python_function", function)
    return private.without_tensorflows_decorators(function if inspect.isroutine(function) else function.__call__)


def with_tensor_specs(tree: Any) -> Any:
    if not any(isinstance(leaf, ArraySpec) for leaf in tf.nest.flatten(tree)):
        return tree
    return tf.nest.map_structure(lambda leaf: _tensor_spec(leaf) if isinstance(leaf, ArraySpec) else leaf, tree)


def _tensor_spec(spec: ArraySpec) -> Any:
    if spec.is_ref:
        raise GraphtoolError("a Ref shape does not work with TensorFlow", "Pass a tf.Variable with --inputs.")
    try:
        dtype = tf.as_dtype(spec.dtype)
    except TypeError:
        raise GraphtoolError(f"TensorFlow has no element type {spec.dtype}") from None
    return tf.TensorSpec([size if isinstance(size, int) else None for size in spec.dimensions], dtype)


def _callable(target: Any) -> Any:
    """A module stands for its `__call__` where that is a `tf.function`, which would otherwise be one call op."""
    method = target.__call__
    return method if isinstance(method, _Function) and not isinstance(target, _Function) else target


def _as_tf_function(target: Any, must_convert: bool) -> Any:
    function = _callable(target)
    if not isinstance(function, _Function):
        return tf.function(function)
    if must_convert and not private.is_converted(function):
        return tf.function(function.python_function, input_signature=function.input_signature)
    return function


def is_keras_layer(target: Any) -> bool:
    return any(
        kind.__name__ == "Layer" and kind.__module__.startswith(("keras.", "tf_keras."))
        for kind in type(target).__mro__
    )


def _declared_inputs(target: Any, function: Any) -> list[Any]:
    """Those of an `input_signature`, or of a Keras model that was built from `keras.Input`."""
    if function.input_signature is not None:
        return list(function.input_signature)
    if not is_keras_layer(target) or not (declared := getattr(target, "inputs", None)):
        return []
    tree = declared[0] if len(declared) == 1 else target.input
    return [tf.nest.map_structure(lambda each: tf.TensorSpec(each.shape, each.dtype), tree)]
