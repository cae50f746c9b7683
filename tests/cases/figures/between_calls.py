"""What lies between two calls is in neither, though JAX has jitted it. A tanh before a softmax keeps its box."""

import equinox as eqx
import jax
import jax.numpy as jnp

from tests.helpers.support import f32


def project(p, x):
    return x @ p


def main(params, x):
    x = jnp.sort(project(params["first"], x))
    x = jax.nn.softmax(jnp.tanh(project(params["second"], x)).T)
    x = jax.nn.softmax(jax.vmap(params["head"])(x))
    x = jnp.cumsum(project(params["list"][0], x), 0)
    with jax.named_scope("readout"):
        x = x @ params["last"]
    return x @ params["list"][1]


PARAMS = {
    "first": f32(4, 4),
    "second": f32(4, 4),
    "head": eqx.nn.Linear(3, 5, key=jax.random.key(0)),
    "list": [f32(5, 6), f32(7, 2)],
    "last": f32(6, 7),
}
ARGUMENTS = PARAMS, f32(3, 4)
