"""Attention to another value has a panel of its own. A pill names no sum, and gives no one type for several."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32


def attend(p, x, memory):
    return jax.nn.softmax((x @ p[0]) @ (memory @ p[1]).T) @ memory


def split(p, x):
    a, b = jnp.split(jnp.tanh(x @ p[0]) @ p[1], [1], -1)
    return a, b


def main(params, x, memory):
    memory = memory + jnp.tanh(memory @ params["encoder"])
    x = attend(params["own"], x, x)
    x = attend(params["cross"], x, memory)
    a, b = split(params["split"], x)
    return jnp.sort(a), jnp.flip(b)


PAIR = [f32(4, 4)] * 2
ARGUMENTS = {"encoder": f32(4, 4), "own": PAIR, "cross": PAIR, "split": PAIR}, f32(3, 4), f32(5, 4)
