"""Every private TensorFlow name that graphtool uses. One that has moved gets an error that names it."""

import contextlib
import functools
import gc
import importlib
import inspect
import os
from collections.abc import Callable, Iterator, Sequence
from types import CodeType, FrameType
from typing import Any, NamedTuple

import tensorflow as tf

from graphtool.errors import GraphtoolError
from graphtool.support.patching import wrapped

GRAPH_BUILDER = "func_graph_from_py_func"
"""The function under which each graph's Python code runs."""
_FOLDER = os.path.dirname(tf.__file__) + os.sep
_OPERATORS = os.path.join(_FOLDER, "python", "autograph", "operators", "")
_BLOCK_RUNNERS = {f"{_OPERATORS}{name}.py" for name in ("control_flow", "conditional_expressions", "logical")}


def is_tensorflows(path: str) -> bool:
    return path.startswith(_FOLDER)


def runs_blocks(path: str) -> bool:
    """Whether it holds what AutoGraph calls in place of `if`, `for`, `while`, `and` or `or`."""
    return path in _BLOCK_RUNNERS


def is_opened_for_an_op(opener: FrameType) -> bool:
    """Of a name scope. The only one that TensorFlow opens on the user's behalf is a `tf.Module`'s."""
    module = str(opener.f_globals.get("__name__"))
    return module.startswith("tensorflow.") and module != "tensorflow.python.module.module"


def _attribute(owner: Any, name: str) -> Any:
    try:
        return getattr(owner, name)
    except AttributeError:
        raise _moved(f"{getattr(owner, '__name__', type(owner).__name__)}.{name}") from None


def _module(name: str) -> Any:
    try:
        return importlib.import_module(f"tensorflow.python.{name}")
    except ImportError:
        raise _moved(f"tensorflow.python.{name}") from None


def _moved(name: str) -> GraphtoolError:
    return GraphtoolError(f"TensorFlow {tf.__version__} has no {name}", "Update graphtool, or use TensorFlow 2.22.")


def forget_traces() -> None:
    """A function that was called at import would not run its Python again."""
    kind = _attribute(_module("eager.polymorphic_function.polymorphic_function"), "Function")
    for each in gc.get_objects():
        if type(each) is kind:
            _attribute(each, "_function_cache").clear()


def is_converted(function: Any) -> bool:
    return bool(_attribute(function, "_autograph"))


def without_tensorflows_decorators(function: Any) -> Any:
    return inspect.unwrap(function, stop=lambda each: not hasattr(each, "_tf_decorator"))


def owner_of(function: Any) -> Any:
    """The object of a method, which a `tf.function` holds through a stand-in. Anything else is its own."""
    method = getattr(function, "python_function", function)
    method = inspect.unwrap(method, stop=inspect.ismethod)
    owner: Any = method.__self__ if inspect.ismethod(method) else function
    return owner.target if type(owner).__name__ == "TfMethodTarget" else owner


def _wrapped(owner: Any, name: str, wrapper: Callable[..., Any]) -> contextlib.AbstractContextManager[None]:
    _attribute(owner, name)  # for the error, if it has moved
    return wrapped(owner, name, wrapper)


class ConvertedFunction(NamedTuple):
    """Of one function, by AutoGraph."""

    code: CodeType
    original: CodeType
    file: str
    lines: dict[int, int]
    """The original file, and the line there of each generated line."""


def conversions_reported_to(report: Callable[[ConvertedFunction], None]) -> contextlib.AbstractContextManager[None]:
    """Before the generated code runs."""
    seen: set[str] = set()

    def reporting(convert: Callable[..., Any], function: Any, *arguments: Any) -> Any:
        converted = convert(function, *arguments)
        if (path := converted.__code__.co_filename) not in seen and converted.ag_source_map:
            seen.add(path)
            places = {place.lineno: origin.loc for place, origin in converted.ag_source_map.items()}
            lines = {line: each.lineno for line, each in places.items()}
            report(
                ConvertedFunction(converted.__code__, function.__code__, next(iter(places.values())).filename, lines)
            )
        return converted

    return _wrapped(_module("autograph.impl.api"), "_convert_actual", reporting)


def ops_reported_to(report: Callable[[Any], None]) -> contextlib.AbstractContextManager[None]:
    """As each is made, in any graph."""

    def reporting(create: Callable[..., Any], *arguments: Any, **named: Any) -> Any:
        report(op := create(*arguments, **named))
        return op

    return _wrapped(tf.Graph, "_create_op_internal", reporting)


def graph_built_by(frame: FrameType) -> Any:
    """None unless the frame is `GRAPH_BUILDER`'s."""
    return frame.f_locals.get("func_graph") if frame.f_code.co_name == GRAPH_BUILDER else None


def runs_backward_pass(code: CodeType) -> bool:
    return code.co_name in ("imperative_grad", "_GradientsHelper") and is_tensorflows(code.co_filename)


class Gradients:
    """Tells which op is being differentiated. A tape keeps no ops, so they are noted as it records."""

    def __init__(self) -> None:
        # By the identity of the attributes, which the tape hands back. Holding them keeps that from passing on.
        self._recorded: dict[int, tuple[Any, Any]] = {}

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        record = _module("eager.record")
        with (
            _wrapped(_module("eager.execute"), "record_gradient", self._note_op),
            _wrapped(record, "record_operation", _note_function),
            _wrapped(record, "record_operation_backprop_only", _note_function),
        ):
            yield

    def _note_op(self, record: Callable[..., Any], name: str, inputs: Any, attributes: Any, outputs: Any) -> Any:
        if attributes:
            self._recorded[id(attributes)] = attributes, _maker(outputs)
        return record(name, inputs, attributes, outputs)

    def differentiated_by(self, frame: FrameType) -> Any:
        """None if this frame does not tell."""
        code = frame.f_code
        if code is _run_backward.__code__ or (code.co_name == "_GradientsHelper" and runs_backward_pass(code)):
            return frame.f_locals.get("op")
        if code.co_name == "_gradient_function" and is_tensorflows(code.co_filename):
            return self._recorded.get(id(frame.f_locals.get("attr_tuple")), (None, None))[1]
        return None


def _note_function(
    record: Callable[..., Any], name: str, outputs: Any, inputs: Any, backward_function: Any, *rest: Any, **named: Any
) -> Any:
    """A call of a `tf.function` or of a `custom_gradient` brings its own backward function."""
    if (op := _maker(outputs)) is not None:
        backward_function = functools.partial(_run_backward, op, backward_function)
    return record(name, outputs, inputs, backward_function, *rest, **named)


def _run_backward(op: Any, backward: Callable[..., Any], /, *arguments: Any, **named: Any) -> Any:
    """Its frame shows `op` to `differentiated_by`."""
    return backward(*arguments, **named)


def _maker(outputs: Any) -> Any:
    return next((each.op for each in outputs or () if tf.is_symbolic_tensor(each)), None)


def converted_failure(error: BaseException) -> tuple[str, list[tuple[str, int, str]]] | None:
    """The message and the places, innermost first, of an error that AutoGraph has rewritten."""
    if (metadata := getattr(error, "ag_error_metadata", None)) is None:
        return None
    places = [(each.filename, each.lineno, each.function_name or "") for each in metadata.translated_stack]
    return metadata.cause_message, places


def library_function(graph: Any, name: str) -> tuple[Any, Any]:
    """Its FunctionDef, and the graph that it was made from, if that still exists."""
    while graph is not None:
        if function := _attribute(graph, "_functions").get(name):
            return function.cached_definition, getattr(function, "graph", None)
        graph = getattr(graph, "outer_graph", None)
    return _attribute(_module("eager.context"), "context")().get_function_def(name), None


def graph_of(definition: Any, caller: Any, like: Any) -> Any:
    """`like` is a graph with the same inputs, or None."""
    build = _attribute(_module("framework.function_def_to_graph"), "function_def_to_graph")
    inputs = like.inputs[: len(definition.signature.input_arg)] if like else []
    with caller.as_default():
        graph = build(definition, input_shapes=[each.shape for each in inputs] or None)
    for source, target in zip(inputs, graph.inputs, strict=False):
        _attribute(_module("ops.handle_data_util"), "copy_handle_data")(source, target)
    return graph


def held_by(handle: Any) -> tuple[Any, Any] | None:
    """The element type and the shape of a resource that holds one array, as a variable does."""
    data = _attribute(_module("ops.handle_data_util"), "get_resource_handle_data")(handle)
    if not data.is_set or len(data.shape_and_type) != 1 or not data.shape_and_type[0].dtype:
        return None
    return tf.as_dtype(data.shape_and_type[0].dtype), tf.TensorShape(data.shape_and_type[0].shape)


def resources_of(op: Any) -> tuple[list[Any], list[Any]]:
    """Those that it only reads, and those that it may write."""
    reads, writes = _attribute(_module("framework.auto_control_deps_utils"), "get_read_write_resource_inputs")(op)
    return list(reads), list(writes)


@functools.cache
def prunable_ops() -> frozenset[str]:
    """They have state, but TensorFlow runs them only for their value."""
    return frozenset(_attribute(_module("framework.auto_control_deps"), "LEGACY_RANDOM_OPS"))


def python_callback(token: str) -> Any:
    """What a `tf.py_function` or a `tf.numpy_function` calls."""
    function = _attribute(_attribute(_module("ops.script_ops"), "_py_funcs"), "_funcs").get(token)
    function = getattr(function, "_func", function)
    while inspect.isfunction(function) and is_tensorflows(function.__code__.co_filename):
        if (wrapped := inspect.getclosurevars(function).nonlocals.get("func")) is None:
            break
        function = wrapped
    return function


def hlo_proto(concrete: Any, specs: Sequence[Any], is_optimized: bool) -> bytes:
    """The public way takes neither trees nor static arguments, and traces again."""
    compiler = _attribute(_module("eager.polymorphic_function.compiler_ir"), "from_concrete_function")
    stage = "optimized_hlo_serialized" if is_optimized else "hlo_serialized"
    with tf.device("CPU:0"):
        return bytes(compiler(concrete, list(specs))(stage=stage))
