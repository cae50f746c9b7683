"""What is usually done about a NaN or an infinity. Nothing is said where the op does not show the cause."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from graphtool.ir.report import Range
from graphtool.run.values.reach import op_names
from graphtool.run.values.report import CONSTANT, INF, INPUT, NAN, Culprit


class Cause(NamedTuple):
    origin: Culprit
    primal: str
    """The op itself or, for an op of a derivative, the one that was differentiated."""
    is_singular: bool = False
    takes_a_maximum: bool = False

    @property
    def op(self) -> str:
        return self.origin.spot.op

    @property
    def operands(self) -> list[float]:
        return [each for each in self.origin.operands if isinstance(each, float)]

    @property
    def is_at_a_pole(self) -> bool:
        """It divides by 0, or takes a negative power of 0."""
        if self.op in ("pow", "integer_pow", "rsqrt"):
            return self.operands[:1] == [0]
        return self.op == "div" and self.operands[1:] == [0]


_GUARD = "A `where` on the result does not protect the gradient, so guard the operand: {}."
_SAFE_ROOT, _SAFE_LOG = "jnp.sqrt(jnp.where(x > 0, x, 1.0))", "jnp.log(jnp.where(x > 0, x, 1.0))"
_SAFE_POWER, _SAFE_QUOTIENT = "jnp.where(x > 0, x, 1.0) ** p", "x / jnp.where(d == 0, 1, d)"
_ROOT = "The operand is negative. If rounding made it so, clip it with jnp.maximum(x, eps). " + _GUARD.format(
    _SAFE_ROOT
)
_LOGARITHM = (
    "The operand must be positive. Use jax.nn.log_softmax, log_sigmoid or jax.scipy.special.xlogy where they fit, or "
    "add a small epsilon. " + _GUARD.format(_SAFE_LOG)
)
_EXPONENTIAL = (
    "The exponent is too large for its type. In a softmax, a sigmoid or the log of a sum, use jax.nn.softmax, sigmoid, "
    "softplus or logsumexp, which do not overflow."
)
_DIVISION = f"Add a small epsilon to the divisor, or guard it: {_SAFE_QUOTIENT}."
_STEEP = "The derivative of {} is infinite at 0, and a zero cotangent does not cancel it. "
_STEEP_ROOT = _STEEP.format("a square root") + _GUARD.format(_SAFE_ROOT) + " Or add a small epsilon to the operand."
_STEEP_IN_A_ROUTINE = (
    "This takes a square root of 0, whose derivative is infinite, and a zero cotangent does not cancel that. Write the "
    "root out, and add a small epsilon under it."
)
_EQUAL = (
    "Two {} are equal, and the derivative of the vectors divides by their difference. Differentiate only the values, "
    "with jnp.linalg.{}, or perturb the matrix so that they differ."
)
_MASKED_ROW = (
    "Every element of a row is masked. Mask with jnp.finfo(dtype).min, and not with -inf, or give jax.nn.softmax the "
    "mask as `where`."
)
_DOMAIN = "The operand is outside the function's domain, or on its edge. Clip it to just inside, with jnp.clip."
_BOUNDED = frozenset({"acos", "asin", "acosh", "atanh", "erf_inv"})
_SINGULAR = "The matrix is singular. Add a small multiple of the identity, or use jnp.linalg.lstsq."
_INDEFINITE = "The matrix is not positive definite. If it nearly is, add a small multiple of the identity."
_NARROW = ("f16", "f8", "f4")
# These give an infinity only by overflowing.
_ARITHMETIC = op_names("""
    add add_any conv_general_dilated convert_element_type cosh cumprod cumsum dot_general mul reduce_prod reduce_sum
    sinh square sub""")


def remedy_for(cause: Cause, infinities: Sequence[Cause]) -> str:
    """`infinities` are those that a NaN was made from."""
    origin, op = cause.origin, cause.op
    is_narrow = origin.kind == INF and origin.spot.type.startswith(_NARROW)
    if op == INPUT:
        return "It was there before the function ran. Look at what made this input."
    if op == CONSTANT:
        return "If this was written as a number, it is too large for its type. See jnp.finfo." if is_narrow else ""
    if origin.kind == NAN and infinities:
        return _from_infinities(cause, infinities)
    if cause.is_at_a_pole:
        return _at_a_pole(cause)
    if is_narrow and (op in _ARITHMETIC or (op in ("div", "pow", "integer_pow") and cause.operands)):
        return "The value is too large for its type; f16 ends at 65,504. Compute this in f32 or bf16, or scale it down."
    if cause.is_singular:
        return _SINGULAR
    if op == "cholesky" and all(each.is_finite for each in origin.operands if isinstance(each, Range)):
        return _INDEFINITE
    if op == "gather" and origin.kind == NAN:
        return "An index is out of bounds, and the gather fills in a NaN. Check the indices against the array's size."
    return _outside_the_domain(cause) if cause.operands else ""


def _is_inside_a_routine(cause: Cause) -> bool:
    """Then the user cannot reach the op's operand."""
    return cause.origin.spot.routine not in ("", cause.op, "log10", "log2", "power", "divide", "true_divide")


def _outside_the_domain(cause: Cause) -> str:
    op = cause.op
    if cause.primal in _BOUNDED and op in (*_BOUNDED, "rsqrt", "sqrt"):
        return "" if op == "erf_inv" and _is_inside_a_routine(cause) else _DOMAIN
    if _is_inside_a_routine(cause):
        return ""
    if op in ("sqrt", "rsqrt"):
        return _ROOT
    if op in ("log", "log2"):
        return _LOGARITHM
    if op == "log1p":
        return "The operand must be greater than -1. " + _GUARD.format("jnp.log1p(jnp.where(x > -1, x, 0.0))")
    if op in ("exp", "exp2", "expm1"):
        return _EXPONENTIAL
    if op == "pow" and cause.origin.kind == NAN:
        return "A negative number has no fractional power. " + _GUARD.format(_SAFE_POWER)
    return ""


def _at_a_pole(cause: Cause) -> str:
    """A derivative's division by 0 is mended at the op that was differentiated."""
    op = cause.primal
    if op == "eigh":
        return _EQUAL.format("eigenvalues", "eigvalsh")
    if op == "svd":
        return _EQUAL.format("singular values", "svdvals")
    if op in _BOUNDED:
        return _DOMAIN
    if op == "sqrt":
        return _STEEP_IN_A_ROUTINE if _is_inside_a_routine(cause) else _STEEP_ROOT
    if _is_inside_a_routine(cause):
        return ""
    if op == "log":
        return _STEEP.format("a logarithm") + _GUARD.format(_SAFE_LOG)
    if op == "rsqrt":
        return "The operand is 0. Add a small epsilon to it, one that its type holds."
    if op in ("pow", "integer_pow"):
        return "This is a negative power of 0, or the derivative of a root at 0. " + _GUARD.format(_SAFE_POWER)
    return _DIVISION if op == "div" else ""


def _from_infinities(cause: Cause, infinities: Sequence[Cause]) -> str:
    """Most often the remedy is that of the infinity, which has its own entry."""
    spot = cause.origin.spot
    is_masked = cause.operands == [-math.inf] * 2 and any(each.op == CONSTANT for each in infinities)
    if is_masked and cause.op == "sub":
        return _MASKED_ROW if cause.takes_a_maximum else ""
    if cause.op != "mul" or 0 not in cause.operands:
        return ""
    poles = [each for each in infinities if each.is_at_a_pole]
    if spot.phase == "backward" or cause.primal != "mul":
        return _at_a_pole(poles[0]) if poles else ""
    if _is_inside_a_routine(cause):
        return ""
    return "0 × inf is NaN, so a product does not mask an infinity. Use jnp.where, or xlogy for x * log(y)."


def remedy_when_compiled(op: str, kind: str) -> str:
    if kind == NAN and op in ("sqrt", "rsqrt", "log", "log2", *_BOUNDED):
        return (
            "XLA's fused arithmetic rounds the operand differently, to a value outside the function's domain. Clip the "
            "operand, with jnp.maximum or jnp.clip."
        )
    return ""
