"""A key of two words is a key, a softmax need not subtract a maximum, and GELU may work out its constants."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32


def layer(p, x, key):
    x = x @ p["up"]
    x = x * (1 + jax.lax.erf(x / jnp.sqrt(2))) / 2
    x = jnp.where(jax.random.bernoulli(key, 0.9, x.shape), x, 0) / 0.9
    x = jnp.exp(jnp.sin(x @ p["down"]))
    return x / x.sum(-1, keepdims=True)


def main(params, x, key):
    for p, each in zip(params, jax.random.split(key, 3), strict=True):
        x = layer(p, x, each)
    return x


ARGUMENTS = [{"up": f32(4, 8), "down": f32(8, 4)}] * 3, f32(2, 4), jax.random.PRNGKey(0)
