"""Layers fold though each has its own slice or constant, but not if their masks or their rates of dropout differ."""

import jax
import jax.numpy as jnp
import numpy as np

from tests.helpers.support import f32

TABLES = [jnp.asarray(np.random.default_rng(number).normal(size=(4, 4)), "float32") for number in range(3)]


def sliced(w, x):
    return jnp.tanh(x @ w) @ w.T


def fixed(table, x):
    return jnp.sort(x @ jnp.exp(table))


def masked(x, mask, shift=1):
    return jnp.where(mask + shift > 2, jnp.flip(x), 0)


def ramped(x, axis):
    return jnp.sort(x) * jax.lax.broadcasted_iota("float32", x.shape, axis)


def padded(x, edge):
    return jnp.tanh(x) * jax.lax.pad(jnp.arange(3.0), edge, [(0, 1, 0)])


def dropped(x, key, rate):
    return jnp.where(jax.random.uniform(key, x.shape) > rate, jax.nn.relu(x), 0)


def main(params, x, first, second, key):
    for number in range(3):
        x = sliced(params["stacked"][number], x)
    for number in range(3):
        x = sliced(jax.lax.dynamic_slice(params["joined"], (4 * number, 0), (4, 2)), x)
    for table in TABLES:
        x = fixed(table, x)
    x = masked(masked(masked(x, first), second), second, 2)
    x = padded(padded(ramped(ramped(x, 0), 1), 0.0), 1.0)
    return dropped(dropped(x, key, 0.1), key, 0.5)


MASK = jax.ShapeDtypeStruct((2, 4), "uint32")
ARGUMENTS = {"stacked": f32(3, 4, 4), "joined": f32(12, 2)}, f32(2, 4), MASK, MASK, jax.random.key(0)
