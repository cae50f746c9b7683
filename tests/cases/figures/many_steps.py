"""A loop that takes many training steps has its backward pass in each trip."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32


def loss(params, x):
    for p in params:
        x = jax.nn.gelu(x @ p["w"] + p["b"])
    return jnp.mean(x**2)


def main(params, batches):
    def step(params, x):
        value, grads = jax.value_and_grad(loss)(params, x)
        return jax.tree.map(lambda p, g: p - 0.1 * g, params, grads), value

    return jax.lax.scan(step, params, batches)


ARGUMENTS = [{"w": f32(4, 4), "b": f32(4)}] * 3, f32(7, 2, 4)
