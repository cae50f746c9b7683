"""A module's class has a new name, and one op more."""

import equinox as eqx
import jax
import jax.numpy as jnp

from tests.helpers.support import f32


class Dense(eqx.Module):
    w: jax.Array

    def __call__(self, x):
        return x @ self.w


class Block(eqx.Module):
    dense: Dense

    def __call__(self, x):
        return jnp.tanh(self.dense(x))


class Residual(eqx.Module):
    dense: Dense

    def __call__(self, x):
        return x + jnp.tanh(self.dense(x))


class Model(eqx.Module):
    body: eqx.Module

    def __call__(self, x):
        return self.body(x).sum()


def before(model, x):
    return model(x)


after = before
ARGUMENTS = Model(Block(Dense(f32(4, 4)))), f32(2, 4)
NEW_ARGUMENTS = Model(Residual(Dense(f32(4, 4)))), f32(2, 4)
