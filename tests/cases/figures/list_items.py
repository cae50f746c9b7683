"""A function is named after its weights' key or their place in a list, but not after a bare number."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32


def dense(p, x):
    return x @ p["w"] + p["b"]


def mlp(p, x):
    return jnp.tanh(x @ p["up"]) @ p["down"]


def project(w, x):
    return x @ w


def trunk(params, x):
    for p in params:
        x = x + jax.nn.relu(x @ p["up"]) @ p["down"]
    return x


def main(params, x):
    x = jnp.sort(dense(params["list"][0], dense(params["first"], x) * 2))
    x = jnp.flip(mlp(params["grid"][0][1], mlp(params["grid"][0][0], x) * 2))
    x, _ = jax.lax.scan(lambda x, w: (project(w, x), None), x, params["scanned"])
    return trunk(params["trunk"], x)


DENSE, MLP = {"w": f32(4, 4), "b": f32(4)}, {"up": f32(4, 8), "down": f32(8, 4)}
PARAMS = {"first": DENSE, "list": [DENSE], "grid": [[MLP, MLP]], "scanned": f32(3, 4, 4), "trunk": [MLP] * 3}
ARGUMENTS = PARAMS, f32(2, 4)
