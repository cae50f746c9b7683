"""Small models in Equinox, and as plain functions, whose calls and weights are easy to count by hand."""

import equinox as eqx
import jax
import jax.numpy as jnp

from tests.helpers.flax import nnx
from tests.helpers.support import f32

KEY = jax.random.key(0)
BATCH = f32(4, 8)


def size(tree):
    return sum(leaf.size for leaf in jax.tree.leaves(tree) if hasattr(leaf, "size"))


def apply(model, x):
    return model(x)


def abstract(kind, *arguments):
    return nnx.eval_shape(lambda: kind(*arguments, rngs=nnx.Rngs(0)))


def dense(p, x):
    return jnp.tanh(x @ p["w"] + p["b"])


def dense_weights(given, made, *stack):
    return {"w": f32(*stack, given, made), "b": f32(*stack, made)}


def chain(layers, x):
    for each in layers:
        x = dense(each, x)
    return x


class Twice(eqx.Module):
    layers: list

    def __init__(self):
        self.layers = [eqx.nn.Linear(8, 8, key=key) for key in jax.random.split(KEY)]

    def __call__(self, x):
        return self.layers[0](self.layers[1](self.layers[0](x)))


class Stateful(eqx.Module):
    up: eqx.nn.Linear
    norm: eqx.nn.BatchNorm

    def __init__(self):
        self.up, self.norm = eqx.nn.Linear(8, 16, key=KEY), eqx.nn.BatchNorm(16, "batch", mode="ema")

    def __call__(self, x, state):
        return self.norm(self.up(x), state)


def variables_of(module, *arguments):
    return jax.eval_shape(module.init, KEY, *arguments)
