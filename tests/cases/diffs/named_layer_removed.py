"""The first of three like layers goes, and the others keep their names."""

import equinox as eqx
import jax
import jax.numpy as jnp

from tests.helpers.support import f32

EACH_OP = False


class Dense(eqx.Module):
    w: jax.Array
    activation: object = eqx.field(static=True)

    def __call__(self, x):
        return self.activation(x @ self.w)


class Stack(eqx.Module):
    layers: dict

    def __call__(self, x):
        for name in sorted(self.layers):
            x = self.layers[name](x)
        return x


def before(model, x):
    return model(x)


def arguments(numbers, batch=2, activation=jnp.tanh):
    return Stack({f"dense{number}": Dense(f32(4, 4), activation) for number in numbers}), f32(batch, 4)


after = before
ARGUMENTS, NEW_ARGUMENTS = arguments([0, 1, 2]), arguments([1, 2])
