"""Watch every op for the length of a call: whether it reads a stale array, and whether NumPy would give a view.

Going by the ops, and not by the user's text, also covers what a library does with the array.
"""

import contextlib
import os
import sys
import traceback
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend import source_info_util
from jax.extend.core import Literal, Primitive, jaxprs_in_params

from graphtool.control_flow.conversion import Conversion, active
from graphtool.control_flow.hooks import Hooks
from graphtool.control_flow.indexing import in_range
from graphtool.control_flow.memory import NumpyBuffer

REMEDY = "Write x = x.at[i].set(v) or x = x.at[i].add(v), which changes only x, or work on x.copy()."
_VIEWS = frozenset(
    {"slice", "dynamic_slice", "squeeze", "reshape", "transpose", "rev", "broadcast_in_dim", "split", "unstack"}
    | {"real", "imag", "bitcast_convert_type", "stage", "device_put", "stop_gradient", "sharding_constraint", "reshard"}
)
# JAX computes these, and NumPy gives a view.
_VIEWING_FUNCTIONS = frozenset({"diagonal", "diag", "einsum", "view"})
# JAX makes these of the ops above, and NumPy copies.
_COPYING_FUNCTIONS = frozenset(
    {"array", "tile", "repeat", "full", "full_like", "take", "stack", "concatenate", "roll", "meshgrid"}
)
_FOLDER = os.path.dirname(__file__)
_JAX_FOLDER = os.path.dirname(jax.__file__) + os.sep
OPERATORS = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "lshift", "rshift", "and", "or", "xor")

_bind: Any = Primitive.bind
_get_item: Any = jax.core.Tracer.__getitem__
_iterate: Any = jax.core.Tracer.__iter__
source_info_util.register_exclusion(__file__)


def require_current(conversion: Conversion, arrays: Iterable[Any], is_returned: bool = False) -> None:
    memories = conversion.memories
    if memories.writes:
        for array in arrays:
            if (write := memories.missed(array, memories.writes)) and not _is_differentiating(conversion):
                use = "returned" if is_returned else "read"
                problem = f"an array is changed in place, and then {use} through another name or a view"
                places = [write.place] if is_returned else [write.place, conversion.here()]
                refusal = conversion.refusal(problem, REMEDY, *places)
                shared = memories.of(array).memories
                if write.is_assignment or not shared.isdisjoint(memories.assigned):
                    raise conversion.fail(refusal)
                for memory in shared:
                    memories.deferred.setdefault(memory, refusal)


def is_basic(index: Any) -> bool:
    """Whether NumPy gives a view for it. A traced integer stands for a Python one."""
    return all(
        each is None or each is ... or isinstance(each, slice) or is_integer(each)
        for each in (index if isinstance(index, tuple) else (index,))
    )


def is_integer(value: Any) -> bool:
    if isinstance(value, (jax.Array, np.generic, np.ndarray)):
        return not value.shape and value.dtype.kind in "iu"
    return hasattr(value, "__index__") and not isinstance(value, bool)


def watching() -> contextlib.AbstractContextManager[None]:
    return _HOOKS.installed()


def indexing() -> contextlib.AbstractContextManager[None]:
    """Every converted call needs this, whether or not it is watching."""
    return _INDEXING.installed()


def watcher() -> Conversion | None:
    conversion = active.get()
    return conversion if conversion and conversion.is_watching and not conversion.memories.is_paused else None


def _watched_bind(primitive: Any, /, *operands: Any, **params: Any) -> Any:
    if not (conversion := watcher()):
        return _bind(primitive, *operands, **params)
    memories = conversion.memories
    require_current(conversion, operands)
    result = _bind(primitive, *operands, **params)
    results = result if primitive.multiple_results else [result]
    fresh: dict[Hashable, NumpyBuffer] = {}
    for each, sources in zip(results, _sources(primitive.name, params, operands, results), strict=True):
        if isinstance(each, jax.core.Tracer) and not memories.knows(each):
            viewed = [operands[source] for source in sources if isinstance(source, int)]
            if viewed and _called_function(conversion) in _COPYING_FUNCTIONS:
                viewed, sources = [], {(id(each),)}
            own = [fresh.setdefault(source, NumpyBuffer()) for source in sources if not isinstance(source, int)]
            memories.record(each, [*own, *(memory for array in viewed for memory in memories.of(array).memories)])
    return result


def _sources(
    name: str, params: Mapping[str, Any], operands: Sequence[Any], results: Sequence[Any]
) -> list[set[Hashable]]:
    """For each result, the positions of the operands that it may be a view of, or other keys for new memory."""
    arrays = [position for position, each in enumerate(operands) if getattr(each, "shape", ())]
    inner = list(jaxprs_in_params(params))
    is_jaxs = name == "jit" and _JAX_FOLDER in inner[0].debug_info.func_src_info
    function = params["name"].lstrip("_") if is_jaxs else ""
    is_view = name in _VIEWS or (
        name == "convert_element_type" and bool(arrays) and _is_same_type(operands[0].dtype, params["new_dtype"])
    )
    if (is_view and 0 in arrays) or (function in _VIEWING_FUNCTIONS and arrays == [0]):
        return [set(arrays) if name == "device_put" else {0} for _ in results]
    fresh: list[set[Hashable]] = [{(position,)} for position in range(len(results))]
    if function in _COPYING_FUNCTIONS or not inner:
        return fresh
    if len(inner) == 1 and name != "scan" and len(inner[0].invars) == len(operands):
        return through if len(through := _through(inner[0])) == len(results) else fresh
    # A loop or a choice, which may hand on a view of any operand.
    if not any(isinstance(source, int) for each in inner for sources in _through(each) for source in sources):
        return fresh
    return [own.union(arrays) for own in fresh]


def _through(jaxpr: Any) -> list[set[Hashable]]:
    found: dict[Any, set[Hashable]] = {each: {position} for position, each in enumerate(jaxpr.invars)}

    def sources_of(variable: Any) -> set[Hashable]:
        return {(id(variable),)} if isinstance(variable, Literal) else found.get(variable, {variable})

    for step in jaxpr.eqns:
        types = [[each.aval for each in side] for side in (step.invars, step.outvars)]
        for variable, sources in zip(step.outvars, _sources(step.primitive.name, step.params, *types), strict=True):
            parts = [sources_of(step.invars[each]) if isinstance(each, int) else {(id(step), each)} for each in sources]
            found[variable] = set().union(*parts)
    return list(map(sources_of, jaxpr.outvars))


def _is_same_type(one: Any, other: Any) -> bool:
    return bool(jax.dtypes.canonicalize_dtype(one, allow_extended_dtype=True) == other)


def _called_function(conversion: Conversion) -> str:
    """The name of the function of JAX's that the user's code is in a call of."""
    name = ""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if conversion.frames.is_users(frame.f_code.co_filename):
            break
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        # Our own functions, and JAX's nested ones, only forward the call.
        if package != "graphtool" and "<locals>" not in frame.f_code.co_qualname:
            name = frame.f_code.co_name if package == "jax" else ""
    return name.lstrip("_")


def _is_differentiating(conversion: Conversion) -> bool:
    """The backward pass is right to read an array as it was."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if conversion.frames.is_users(frame.f_code.co_filename):
            break
        if frame.f_code.co_name.startswith("backward_pass"):
            return True
    return False


def _watched_item(array: Any, index: Any) -> Any:
    conversion, file = active.get(), sys._getframe(1).f_code.co_filename
    may_be_numpys = conversion and conversion.numpy_types and isinstance(array, jax.Array)
    if may_be_numpys and not file.startswith((_FOLDER, _JAX_FOLDER)):
        index = in_range(array, index) if isinstance(index, tuple) else in_range(array, (index,))[0]
    conversion = watcher()
    result = _get_item(array, index)
    if conversion and isinstance(array, jax.Array) and result is not array:
        parts = index if isinstance(index, tuple) else (index,)
        is_view = is_basic(index) and (result.shape or any(each is ... for each in parts))
        conversion.memories.record(result, conversion.memories.of(array).memories if is_view else [NumpyBuffer()])
    return result


def _watched_rows(array: Any) -> Iterator[Any]:
    rows: Iterator[Any] = _iterate(array)
    return _checked_rows(array, rows) if watcher() and isinstance(array, jax.Array) else rows


def _checked_rows(array: Any, rows: Iterator[Any]) -> Iterator[Any]:
    """NumPy reads each row only when it is asked for."""
    for row in rows:
        if conversion := watcher():
            require_current(conversion, [array])
            conversion.memories.record(row, conversion.memories.of(array).memories if row.shape else [NumpyBuffer()])
        yield row


def _in_place(method: str) -> Any:
    """`x += 1` gives a new array, which in NumPy is still the old one."""

    def operate(array: Any, other: Any) -> Any:
        conversion, file = watcher(), sys._getframe(1).f_code.co_filename
        if not conversion or not isinstance(array, jax.Array) or not array.shape:
            return NotImplemented
        result = getattr(array, method)(other)
        is_users = file.startswith(_FOLDER) or conversion.frames.is_users(file)
        if is_users and isinstance(result, jax.Array) and result.shape == array.shape:
            shared = conversion.memories.of(array).memories
            if conversion.numpy_types:
                conversion.memories.assigned |= shared
            conversion.memories.write(shared, conversion.here())
            conversion.memories.record(result, shared)
        return result

    return operate


def _copying(name: str) -> Any:
    """NumPy's method always copies. JAX's is its `ravel`, or gives the array itself."""

    def method(array: Any, *args: Any, **kwargs: Any) -> Any:
        original = _HOOKS.originals[jax.core.Tracer, name]
        result = original(array, *args, **kwargs) if original else array.__getattr__(name)(*args, **kwargs)
        conversion = watcher()
        is_users = conversion and conversion.frames.is_users(sys._getframe(1).f_code.co_filename)
        if conversion and is_users and result.shape and kwargs.get("copy", True):
            result = result.copy() if result is array else result
            conversion.memories.record(result, [NumpyBuffer()])
        return result

    return method


_INDEXING = Hooks({(jax.core.Tracer, "__getitem__"): _watched_item})
_HOOKS = Hooks(
    {
        (Primitive, "bind"): _watched_bind,
        (jax.core.Tracer, "__iter__"): _watched_rows,
        **{(jax.core.Tracer, f"__i{name}__"): _in_place(f"__{name}__") for name in OPERATORS},
        **{(jax.core.Tracer, name): _copying(name) for name in ("flatten", "astype")},
    }
)
