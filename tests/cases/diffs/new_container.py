"""Two modules move into a new one, which also scales their result."""

import equinox as eqx
import jax
import jax.numpy as jnp

from tests.helpers.support import f32


class Dense(eqx.Module):
    w: jax.Array

    def __call__(self, x):
        return x @ self.w


class Pair(eqx.Module):
    up: Dense
    down: Dense

    def __call__(self, x):
        return self.down(jnp.tanh(self.up(x))) * 0.5


class Flat(eqx.Module):
    up: Dense
    down: Dense

    def __call__(self, x):
        return x + self.down(jnp.tanh(self.up(x)))


class Nested(eqx.Module):
    pair: Pair

    def __call__(self, x):
        return x + self.pair(x)


def before(model, x):
    return model(x)


after = before
UP, DOWN = Dense(f32(4, 8)), Dense(f32(8, 4))
ARGUMENTS = Flat(UP, DOWN), f32(2, 4)
NEW_ARGUMENTS = Nested(Pair(UP, DOWN)), f32(2, 4)
