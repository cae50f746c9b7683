"""A solver shows its loops and the user's function. What the library does between them is one box."""

import diffrax
import jax.numpy as jnp

from tests.helpers.support import f32


def decay(t, y, _):
    return -y * jnp.cos(y)


def main(start):
    return diffrax.diffeqsolve(diffrax.ODETerm(decay), diffrax.Tsit5(), 0.0, 1.0, 0.1, start).ys


ARGUMENTS = (f32(3),)
