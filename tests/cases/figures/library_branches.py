"""A library's conditional makes no solver of the program."""

import jax
import jax.numpy as jnp
import pytest

from tests.helpers.support import f32

nnx = pytest.importorskip("flax.nnx")


def rise(x):
    return jnp.sort(jax.nn.gelu(x))


def main(x):
    return jnp.flip(nnx.cond(x.sum() > 0, rise, jax.nn.silu, jax.nn.gelu(x)))


ARGUMENTS = (f32(4),)
