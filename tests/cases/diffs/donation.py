"""An argument is donated."""

import jax

from tests.helpers.support import f32

STAGE = "hlo"
ARGUMENTS = {"w": f32(4), "m": f32(4)}, f32(4)


def step(state, x):
    return {"w": state["w"] + x, "m": state["m"] * x}


before, after = jax.jit(step), jax.jit(step, donate_argnums=0)
