"""A function gets a new name, and its caller another constant."""

import jax.numpy as jnp

from tests.helpers.support import f32

ARGUMENTS = f32(4, 4), f32(2, 4)


def project(w, x):
    return jnp.tanh(x @ w)


def embed(w, x):
    return jnp.tanh(x @ w)


def before(w, x):
    return project(w, x) * 2


def after(w, x):
    return embed(w, x) * 3
