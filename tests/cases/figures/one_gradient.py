"""A loss with no product is still what follows the last weight, and a lone gradient has its type."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32, i32


def loss(kernels, tokens):
    x = kernels[0][tokens]
    for kernel in kernels[1:]:
        x = jax.nn.gelu(x @ kernel)
    return jnp.sum(jnp.abs(x))


def main(kernels, tokens):
    return jax.grad(lambda first: loss([first, *kernels[1:]], tokens))(kernels[0])


ARGUMENTS = [f32(9, 4), *[f32(4, 4)] * 3], i32(5)
