"""The ops stay, and a jit is put around some of them."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32

ARGUMENTS = f32(4, 4), f32(4)


def layer(w, x):
    return jnp.tanh(w @ x)


def before(w, x):
    return layer(w, x).sum()


def after(w, x):
    return jax.jit(layer)(w, x).sum()
