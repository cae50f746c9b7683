"""A new layer brings its weights, its gradient and its update."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32

EACH_OP = False
LAYER = {"w": f32(4, 4), "b": f32(4)}
ARGUMENTS = [LAYER] * 2, f32(2, 4)
NEW_ARGUMENTS = [LAYER] * 3, f32(2, 4)


def dense(layer, x):
    return jnp.tanh(x @ layer["w"] + layer["b"])


def loss(layers, x):
    for layer in layers:
        x = dense(layer, x)
    return x.sum()


def before(layers, x):
    return jax.tree.map(lambda w, g: w - 0.1 * g, layers, jax.grad(loss)(layers, x))


after = before
