"""Two attributes get new names, which puts their weights and their optimiser's state in another order."""

import equinox as eqx
import jax
import jax.numpy as jnp

from tests.helpers.support import f32

EACH_OP = False


class Dense(eqx.Module):
    w: jax.Array
    b: jax.Array

    def __call__(self, x):
        return x @ self.w + self.b


def training(first, second):
    def loss(model, x):
        return model[second](jnp.tanh(model[first](x))).sum()

    def step(model, moments, x):
        value, gradients = jax.value_and_grad(loss)(model, x)
        moments = jax.tree.map(lambda g, m: {"mean": 0.9 * m["mean"] + g}, gradients, moments)
        return value, jax.tree.map(lambda w, m: w - m["mean"], model, moments), moments

    model = {first: Dense(f32(4, 4), f32(4)), second: Dense(f32(4, 4), f32(4))}
    return step, (model, jax.tree.map(lambda w: {"mean": w}, model), f32(2, 4))


before, ARGUMENTS = training("up", "down")
after, NEW_ARGUMENTS = training("fc1", "fc2")
