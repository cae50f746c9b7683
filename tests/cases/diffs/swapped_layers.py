"""Two layers of one class run in the other order."""

import equinox as eqx
import jax
import jax.numpy as jnp

from tests.helpers.support import f32

EACH_OP = False


class Dense(eqx.Module):
    w: jax.Array

    def __call__(self, x):
        return jnp.tanh(x @ self.w)


class Stack(eqx.Module):
    layers: list
    order: tuple = eqx.field(static=True)

    def __call__(self, x):
        for number in self.order:
            x = self.layers[number](x)
        return x


def before(model, x):
    return model(x)


after = before
LAYERS = [Dense(f32(4, 4)) for _ in range(2)]
ARGUMENTS, NEW_ARGUMENTS = (Stack(LAYERS, (0, 1)), f32(2, 4)), (Stack(LAYERS, (1, 0)), f32(2, 4))
