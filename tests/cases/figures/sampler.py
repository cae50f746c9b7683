"""A gradient inside a sampler is a step, and no backward pass."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32


def energy(x):
    return jnp.sum(jnp.cos(x) * x)


def main(x, key):
    for number, each in enumerate(jax.random.split(key, 12)):
        x = x - jax.grad(energy)(x) / (number + 2) + jax.random.normal(each, x.shape)
    return x


ARGUMENTS = f32(5), jax.random.key(0)
