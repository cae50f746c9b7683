"""A product with a one-hot is an embedding, weights behind a barrier stay weights, and small calls are summed up."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32, i32


def finish(p, x):
    return jax.nn.softmax(jnp.tanh(jax.nn.standardize(jax.nn.relu(jax.nn.gelu(x @ p)))))


def mixed(x):
    return jnp.sort(jnp.cumsum(jnp.flip(x), 0))


def main(params, tokens):
    x = jax.nn.one_hot(tokens, 9) @ params["table"]
    x, w = jax.lax.optimization_barrier((x, params["middle"]))
    return jax.nn.log_softmax(finish(params["head"], mixed(jax.nn.gelu(jax.nn.standardize(x @ w)))))


ARGUMENTS = {"table": f32(9, 4), "middle": f32(4, 4), "head": f32(4, 2)}, i32(5)
