"""A wider layer is put between two others, so the last one has another number."""

import equinox as eqx
import jax
import jax.numpy as jnp

from tests.helpers.support import f32

EACH_OP = False


class Dense(eqx.Module):
    w: jax.Array
    b: jax.Array

    def __call__(self, x):
        return jnp.tanh(x @ self.w + self.b)


def loss(layers, x):
    for layer in layers:
        x = layer(x)
    return x.sum()


def before(layers, x):
    value, gradients = jax.value_and_grad(loss)(layers, x)
    return value, jax.tree.map(lambda w, g: w - 0.1 * g, layers, gradients)


after = before
FIRST, MIDDLE, LAST = Dense(f32(4, 8), f32(8)), Dense(f32(8, 8), f32(8)), Dense(f32(8, 2), f32(2))
ARGUMENTS = [FIRST, LAST], f32(2, 4)
NEW_ARGUMENTS = [FIRST, MIDDLE, LAST], f32(2, 4)
