"""An op that stays reads one more weight."""

import jax
from jax import lax

from tests.helpers.support import f32

EACH_OP = False
ARGUMENTS = {"w": f32(4, 4), "top": f32(2, 4)}, f32(2, 4)
NEW_ARGUMENTS = {"w": f32(4, 4), "top": f32(2, 4), "bottom": f32(2, 4)}, f32(2, 4)


@jax.value_and_grad
def before(weights, x):
    rows = [weights[name] for name in ("top", "bottom") if name in weights]
    return (lax.concatenate([x, *rows], 0) @ weights["w"]).sum()


after = before
