"""Gates that add two values piece by piece are one box, so that their edges do not cross."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32


def cell(p, state, x):
    hidden, memory = state
    ours, theirs = jnp.split(hidden @ p["recurrent"], 4), jnp.split(x @ p["kernel"], 4)
    i, f, g, o = (a + b for a, b in zip(ours, theirs, strict=True))
    memory = jax.nn.sigmoid(f) * memory + jax.nn.sigmoid(i) * jnp.tanh(g)
    return jax.nn.sigmoid(o) * jnp.tanh(memory), memory


def main(params, state, x):
    for p in params["cells"]:
        state = cell(p, state, x)
    return jax.nn.softmax(state[0] @ params["head"])


ARGUMENTS = (
    {"cells": [{"recurrent": f32(3, 12), "kernel": f32(5, 12)}] * 5, "head": f32(3, 2)},
    (f32(3), f32(3)),
    f32(5),
)
