"""A function with at most one product is one box that lists its steps, and one with two is opened."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32, i32


def norm(gain, x):
    return x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-6) * gain


def unembed(p, x):
    return norm(p["gain"], x) @ p["w"]


def placed(p, x):
    return x @ p["w"] + p["places"]


def gated(p, x):
    return jax.nn.relu(x * 2) * (x @ p) + x


def skipped(p, x):
    return x + jax.nn.relu(x @ p) * 2


def shuffled(x):
    return jnp.flip(jnp.sort(x))


def embed(p, tokens, kinds):
    return p["words"][tokens] + p["kinds"][kinds]


def solved(x):
    return jax.lax.linalg.triangular_solve(jax.lax.linalg.cholesky(x), x)


def main(params, tokens, kinds):
    x = gated(params["gate"], placed(params["placed"], embed(params["embed"], tokens, kinds)))
    with jax.named_scope("tidy"):
        x = jnp.flip(jnp.sort(x))
    return unembed(params["unembed"], solved(shuffled(skipped(params["skip"], x))))


PARAMS = {
    "embed": {"words": f32(9, 4), "kinds": f32(2, 4)},
    "placed": {"w": f32(4, 4), "places": f32(4, 4)},
    "gate": f32(4, 4),
    "skip": f32(4, 4),
    "unembed": {"gain": f32(4), "w": f32(4, 9)},
}
ARGUMENTS = PARAMS, i32(4), i32(4)
