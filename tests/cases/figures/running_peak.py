"""A result that replaces an array of state is not drawn, nor is what leads only to it."""

import jax.numpy as jnp
import pytest

from tests.helpers.support import f32

nnx = pytest.importorskip("flax.nnx")


class Model(nnx.Module):
    def __init__(self):
        self.up, self.down = nnx.Param(jnp.ones((4, 8))), nnx.Param(jnp.ones((8, 3)))
        self.peak = nnx.Cache(jnp.zeros(3))

    def __call__(self, x):
        x = jnp.tanh(x @ self.up[...]) @ self.down[...]
        self.peak[...] = jnp.maximum(self.peak[...], x.max(axis=0))
        return jnp.sin(x)


def main(model, x):
    return model(x)


ARGUMENTS = Model(), f32(2, 4)
