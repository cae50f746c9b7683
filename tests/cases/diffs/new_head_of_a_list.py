"""A module of another class is put first in a list, which gives each of the others the next one's number."""

import equinox as eqx
import jax
import jax.numpy as jnp

from tests.helpers.support import f32

EACH_OP = False


class Dense(eqx.Module):
    w: jax.Array

    def __call__(self, x):
        return jnp.tanh(x @ self.w)


class Centre(eqx.Module):
    def __call__(self, x):
        return x - x.mean()


class Stack(eqx.Module):
    layers: list

    def __call__(self, x):
        for layer in self.layers:
            x = layer(x)
        return x


def before(model, x):
    return model(x)


after = before
LAYERS = [Dense(f32(4, 4)) for _ in range(3)]
ARGUMENTS, NEW_ARGUMENTS = (Stack(LAYERS), f32(2, 4)), (Stack([Centre(), *LAYERS]), f32(2, 4))
