"""No attention has an activation for its softmax, a layer or a long computation inside it, or a product of another."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32


def mix(p, x):
    return jnp.tanh(x @ p[0]) @ p[1]


def rectified(p, x):
    return jax.nn.relu((x @ p[0]) @ x.T) @ x


def talking(p, x):
    return jax.nn.softmax(x @ x.T @ p[0]) @ x


def mixed(p, x):
    return mix(p, jax.nn.softmax(x @ x.T)) @ x


def far(x):
    y = jnp.flip(jnp.tanh(jnp.sort(jax.nn.relu(jnp.cumsum(jax.nn.gelu(x @ x.T), 0)))))
    return jax.nn.softmax(y) @ x


def differential(x):
    y = jnp.sin(x)
    return (jax.nn.softmax(x @ y.T) - jax.nn.softmax(y @ x.T)) @ x


def capped(x):
    scores = jnp.tanh(x @ x.T / 3)
    return jax.nn.softmax(jnp.where(jnp.tri(4, dtype=bool), scores, -1e9)) @ x


def biased(x):
    return jax.nn.softmax(jnp.sort(x) + x @ x.T) @ x


def main(params, x):
    x = talking(params["b"], rectified(params["a"], x))
    return biased(capped(differential(far(mixed(params["c"], x)))))


ARGUMENTS = {"a": [f32(4, 4)], "b": [f32(4, 4)], "c": [f32(4, 4)] * 2}, f32(4, 4)
