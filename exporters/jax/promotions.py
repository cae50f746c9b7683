"""Tell a conversion that type promotion made from a cast that someone wrote. In a jaxpr both are the same op.

JAX inlines `x * y` and then keeps only the caller's traceback, but it keeps named scopes. So a scope marks them.
"""

import contextlib
from collections.abc import Iterator
from types import FrameType
from typing import Any

import jax

from graphtool.exporters import private

# From the conversion out through `asarray` and a comprehension.
_MAX_FRAMES = 4
_NARROW = ("bfloat16", "float16")


@contextlib.contextmanager
def promotions_in_scope(scope: str) -> Iterator[None]:
    """Those of bf16 and f16 values."""
    has_marked = False

    def scope_for(operand: Any, caller: FrameType) -> contextlib.AbstractContextManager[Any]:
        nonlocal has_marked
        if str(getattr(operand, "dtype", "")) not in _NARROW or not _is_promoting(caller):
            return contextlib.nullcontext()
        has_marked = True
        return jax.named_scope(scope)

    try:
        with private.conversions_within(private.Feature("findings of upcasts"), scope_for):
            yield
    finally:
        if has_marked:
            jax.clear_caches()  # a later trace must not find the scope in a cached body


def _is_promoting(frame: FrameType | None) -> bool:
    """A layer that was given a `dtype` casts on purpose, though it does so in a function that promotes."""
    for _ in range(_MAX_FRAMES):
        if frame is None:
            break
        if private.is_promotion(frame.f_code):
            if private.is_jaxs(frame.f_code) or not frame.f_back:
                return True
            layer = frame.f_back.f_locals.get("self")
            return getattr(layer, "__dict__", {}).get("dtype") is None
        frame = frame.f_back
    return False
