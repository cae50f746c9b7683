"""A checkpoint is put around a trained loop's body. JAX moves the op that no data flows through out of both."""

import jax
import jax.numpy as jnp
from jax import lax

from tests.helpers.support import f32

EACH_OP = False
ARGUMENTS = f32(3, 4, 4), f32(4, 4)


def layer(x, w):
    return jnp.tanh(x @ w) * jnp.arange(4.0), None


def gradient_with(body):
    return jax.value_and_grad(lambda ws, x: lax.scan(body, x, ws)[0].sum())


before, after = gradient_with(layer), gradient_with(jax.checkpoint(layer))
