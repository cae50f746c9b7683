"""A sum becomes a maximum, which in HLO differ only in their reducers."""

import jax.numpy as jnp

from tests.helpers.support import f32

STAGE = "hlo"
EACH_OP = False
ARGUMENTS = (f32(4),)


def before(x):
    return jnp.exp(x).sum()


def after(x):
    return jnp.exp(x).max()
