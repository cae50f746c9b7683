"""The settings that an equation carries beside its parameters, and is lowered under."""

from functools import lru_cache
from typing import Any

from jax.extend.core import jaxprs_in_params

from graphtool.exporters import private
from graphtool.ir.dialects.annotations import CONTEXT
from graphtool.ir.dialects.facts import Kind
from graphtool.ir.dialects.ops import facts_named

THREEFRY = "threefry_partitionable"
# Any other setting is off, empty or None until it is set.
_ON_BY_DEFAULT = (THREEFRY, "allow_f16_reductions")


def may_draw(equation: Any) -> bool:
    """Whether its own lowering may make random bits. A program's ops answer for themselves."""
    is_candidate = facts_named(equation.primitive.name).kind in (Kind.RANDOM, Kind.OTHER)
    return is_candidate and not any(jaxprs_in_params(equation.params))


def changed_settings(equation: Any) -> dict[str, Any]:
    """Those that are not at their default, and that bear on the equation."""
    changed = _changed_in(equation.ctx)
    if THREEFRY in changed and not may_draw(equation):
        return {name: value for name, value in changed.items() if name != THREEFRY}
    return changed


def stated_settings(equation: Any) -> dict[str, Any]:
    """By the key of their attribute."""
    changed = changed_settings(equation)
    if not changed:
        return {}
    annotations = private.context_settings(equation)
    return {(name if name in annotations else CONTEXT + name): value for name, value in changed.items()}


@lru_cache(maxsize=256)
def _changed_in(context: Any) -> dict[str, Any]:
    return {name: value for name, value in private.all_settings(context).items() if not _is_default(name, value)}


def _is_default(name: str, value: Any) -> bool:
    if name in _ON_BY_DEFAULT:
        return bool(value)
    return not value or getattr(value, "name", "") == "AUTO"
