"""The ways that one op might be written, the most readable first. They are guesses: `form_search.py` tries them."""

import inspect
import string
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax.numpy as jnp

from graphtool.renderers.python.literals import NAMESPACE, call, dtype_text, list_of, public_name, spell, tuple_of
from graphtool.renderers.python.steps import Constant, Step

_BINARY = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "div": "/",
    "pow": "**",
    "dot_general": "@",
    "eq": "==",
    "ne": "!=",
    "lt": "<",
    "le": "<=",
    "gt": ">",
    "ge": ">=",
    "and": "&",
    "or": "|",
    "xor": "^",
    "shift_left": "<<",
    "shift_right_arithmetic": ">>",
    "shift_right_logical": ">>",
}
_UNARY = {"neg": "-", "not": "~"}
_IN_NUMPY = {"max": "maximum", "min": "minimum", "is_finite": "isfinite"}
_REDUCTIONS = {"reduce_or": "any", "reduce_and": "all"}
_IN_LAX = {"iota": "broadcasted_iota", "and": "bitwise_and", "or": "bitwise_or", "xor": "bitwise_xor"}
# The op's operands have been through these already.
_NO_PREPARING = {"symmetrize_input": False, "allow_negative_indices": False}
_WINDOWS = {
    "reduce_window_sum": "0, lax.add",
    "reduce_window_max": "-np.inf, lax.max",
    "reduce_window_min": "np.inf, lax.min",
}


def numpy_forms(step: Step, operands: Sequence[str]) -> Iterator[str]:
    """These promote a Python number to the type of the array beside it."""
    op, params = step.op, step.params
    if op in _BINARY:
        yield f" {_BINARY[op]} ".join(operands)
    if op in _UNARY:
        yield _UNARY[op] + operands[0]
    if op == "integer_pow":
        yield f"{operands[0]} ** {params['y']}"
    elif op == "select_n" and len(operands) == 3:
        yield call("jnp.where", operands[0], operands[2], operands[1])
    elif op == "dot_general":
        yield from _einsum(step, operands)
    elif op in ("stack", "concatenate"):
        yield call(f"jnp.{op}", list_of(operands), axis=spell(params.get("axis", params.get("dimension"))))
    elif op == "empty":
        yield call("jnp.empty", spell(params["shape"]), dtype_text(params["dtype"]))
    elif op == "iota":
        yield call("jnp.arange", spell(params["shape"][0]), dtype=dtype_text(params["dtype"]))
    elif len(operands) == 1:
        yield from _of_one_array(step, operands[0])
    name = _IN_NUMPY.get(op, op)
    if name in vars(jnp) and op not in _BINARY and all(value is None for value in params.values()):
        yield call(f"jnp.{name}", *operands)


def _of_one_array(step: Step, array: str) -> Iterator[str]:
    op, params, before = step.op, step.params, step.operands[0].aval
    after = step.results[0].aval
    if op == "convert_element_type":
        yield f"{array}.astype({dtype_text(after.dtype)})"
    elif op == "reshape":
        yield f"{array}.reshape({spell(after.shape)[1:-1] or '()'})"
    elif op == "transpose":
        yield f"{array}.T"
        yield f"{array}.transpose{spell(params['permutation'])}"
    elif op == "squeeze":
        yield f"{array}.squeeze({_axes(params['dimensions'])})"
    elif op == "rev":
        yield call("jnp.flip", array, axis=_axes(params["dimensions"]))
    elif op == "slice":
        strides = params["strides"] or [1] * before.ndim
        spans = zip(params["start_indices"], params["limit_indices"], strides, before.shape, strict=True)
        yield f"{array}[{', '.join(slice_text(*span) for span in spans)}]"
    elif op == "broadcast_in_dim" and isinstance(constant := step.operands[0], Constant) and constant.is_number:
        shape, dtype = spell(after.shape), dtype_text(after.dtype)
        yield from (
            f"jnp.zeros({shape}, {dtype})",
            f"jnp.ones({shape}, {dtype})",
            call("jnp.full", shape, array, dtype),
        )
    elif op == "broadcast_in_dim":
        axes = (":" if axis in params["broadcast_dimensions"] else "None" for axis in range(after.ndim))
        yield f"{array}[{', '.join(axes)}]"
        yield call("jnp.broadcast_to", array, spell(after.shape))
    elif op.startswith("reduce_") and "axes" in params:
        name = _REDUCTIONS.get(op, op.removeprefix("reduce_"))
        axis = {"axis": _axes(params["axes"])} if after.ndim else {}
        # Left to itself, a sum of integers is as wide as the x64 setting allows.
        widens = name in ("sum", "prod") and not jnp.issubdtype(after.dtype, jnp.inexact)
        yield call(f"jnp.{name}", array, **axis, **{"dtype": dtype_text(after.dtype)} if widens else {})


def slice_text(start: int, stop: int, stride: int, size: int) -> str:
    bounds = f"{start or ''}:{stop if stop < size else ''}"
    return bounds if int(stride) == 1 else f"{bounds}:{stride}"


def _axes(axes: Sequence[int]) -> str:
    return spell(axes[0] if len(axes) == 1 else tuple(axes))


def _einsum(step: Step, operands: Sequence[str]) -> Iterator[str]:
    (left_summed, right_summed), (left_batch, right_batch) = step.params["dimension_numbers"]
    letters = iter(string.ascii_letters)
    left = [next(letters) for _ in step.operands[0].aval.shape]
    shared = dict(zip((*right_summed, *right_batch), (*left_summed, *left_batch), strict=True))
    right = [left[shared[axis]] if axis in shared else next(letters) for axis in range(step.operands[1].aval.ndim)]
    result = [left[axis] for axis in left_batch] + [each for each in left + right if (each in left) != (each in right)]
    yield call("jnp.einsum", repr(f"{''.join(left)},{''.join(right)}->{''.join(result)}"), *operands)


def lax_forms(step: Step, operands: Sequence[str]) -> Iterator[str]:
    op, params = step.op, dict(step.params)
    if op.startswith("random_"):
        yield from _random_forms(step, operands)
    if op in ("argmax", "argmin"):
        params["axis"] = params["axes"][0]
    if op in _WINDOWS:
        op, operands = "reduce_window", [*operands, _WINDOWS[op]]
    if op == "approx_top_k":
        op = "approx_max_k" if params["is_max_k"] else "approx_min_k"
    if name := public_name(_IN_LAX.get(op, op.replace("-", "_"))):
        keywords = _keywords(eval(name, dict(NAMESPACE)), params)
        yield call(name, *operands, **keywords)
        # Some take all their operands, or the last of them, as one sequence.
        for alone in range(min(3, len(operands) + 1)):
            yield call(name, *operands[:alone], tuple_of(operands[alone:]), **keywords)


def primitive_forms(step: Step, operands: Sequence[str]) -> Iterator[str]:
    """For a primitive that JAX makes public without a function for it."""
    keywords = {key: spell(value) for key, value in step.params.items()}
    yield call(f"{spell(step.equation.primitive)}.bind", *operands, **keywords)


def _keywords(function: Callable[..., Any], params: dict[str, Any]) -> dict[str, str]:
    """Those that the function takes, and would not assume."""
    given = {key: value for key, value in (_NO_PREPARING | params).items() if "sharding" not in key}
    return {
        name: spell(given[name])
        for name, parameter in inspect.signature(function).parameters.items()
        if name in given and repr(given[name]) != repr(parameter.default)
    }


def _random_forms(step: Step, operands: Sequence[str]) -> Iterator[str]:
    params = step.params
    keywords = {key: spell(params[key]) for key in ("shape",) if key in params}
    if "impl" in params:
        keywords["impl"] = repr(params["impl"].name)
    if step.op == "random_split":
        keywords = {"num": _axes(params["shape"])}
    if step.op == "random_bits":
        keywords["dtype"] = dtype_text(step.results[0].aval.dtype)
    name = step.op.removeprefix("random_")
    function = "jax.random." + {"seed": "key", "wrap": "wrap_key_data", "unwrap": "key_data"}.get(name, name)
    yield call(function, *operands, **keywords)
    # These functions take one key, where the ops take an array of them.
    function = f"lambda *each: {call(function, '*each', **keywords)}"
    axes = spell(tuple(0 if each.aval.ndim else None for each in step.operands))
    for _ in range(max(each.aval.ndim for each in step.operands)):
        function = call("jax.vmap", function, axes)
    yield call(function, *operands)
