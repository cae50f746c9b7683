"""A scope is a box if it holds a product, weights or many ops, or more than the call that it is named after."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32


def mlp(p, x):
    return jax.nn.relu(x @ p[0]) @ p[1]


def main(params, x):
    with jax.named_scope("mlp"):
        x = mlp(params["first"], x)
    with jax.named_scope("final_norm"):
        x = x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True)) * params["gain"]
    with jax.named_scope("activations"):
        x = jax.nn.softmax(jax.nn.gelu(x))
    with jax.named_scope("features"):
        x = jax.nn.gelu(jnp.sort(jax.nn.gelu(jax.nn.softmax(jax.nn.gelu(x)))))
    with jax.named_scope("mlp"):
        return jnp.sort(mlp(params["second"], x))


PAIR = [f32(4, 8), f32(8, 4)]
ARGUMENTS = {"first": PAIR, "second": PAIR, "gain": f32(4)}, f32(2, 4)
