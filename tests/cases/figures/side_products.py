"""A product of weights is no step, and one with counts is a linear layer. A constraint or a barrier has no box."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from tests.helpers.support import f32, i32

nnx = pytest.importorskip("flax.nnx")
MESH = jax.sharding.Mesh(np.array(jax.devices()[:2]), "x")


class Weights(nnx.Module):
    def __init__(self):
        self.left, self.right = nnx.Param(jnp.ones((4, 2))), nnx.Param(jnp.ones((2, 5)))
        self.counted, self.gain = nnx.Param(jnp.ones((3, 5))), nnx.Param(jnp.ones(5))


def main(weights, x, counts, flags):
    x = jnp.tanh(x @ (weights.left[...] @ weights.right[...]))
    x = jax.lax.with_sharding_constraint(x, jax.sharding.NamedSharding(MESH, jax.sharding.PartitionSpec("x")))
    x = x + counts.astype("float32") @ weights.counted[...]
    return jnp.sort(x * (flags * weights.gain[...]))


ARGUMENTS = Weights(), f32(2, 4), i32(2, 3), i32(2, 5)
