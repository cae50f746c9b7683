"""A call that holds a product is a landmark, and joins no block of light ops."""

import jax
from jax import lax

from tests.helpers.support import f32


@jax.jit
def project(x, w):
    return lax.abs(x @ w)


def main(w, x):
    return lax.neg(lax.tanh(project(lax.exp(lax.cos(lax.sin(x))), w)))


ARGUMENTS = f32(4, 4), f32(2, 4)
OPTIONS = {"max_nodes": 7}
