"""A branch with a top-k is experts, a split that is multiplied back is a gate, and rotated queries are rotary."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32, i32


def rotate(x):
    angles = jnp.arange(5.0)[:, None] * jnp.arange(4.0)
    a, b = x[:, :4], x[:, 4:]
    return jnp.concatenate([a * jnp.cos(angles) - b * jnp.sin(angles), b * jnp.cos(angles) + a * jnp.sin(angles)], -1)


def norm(gain, x):
    return x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-6) * gain


def layer(x, p):
    h = norm(p["first"], x)
    x = x + jax.nn.softmax(rotate(h @ p["q"]) @ rotate(h @ p["k"]).T / 3) @ (h @ p["v"]) @ p["o"]
    h = norm(p["second"], x)
    shares, _ = jax.lax.top_k(h @ p["router"], 1)
    a, b = jnp.split(h @ p["up"], 2, -1)
    return x + (jax.nn.silu(a) * b) @ p["down"] * shares, None


def main(params, tokens):
    return jax.lax.scan(layer, params["table"][tokens], params["layers"])[0] @ params["table"].T


LAYERS = {
    **dict.fromkeys("qkvo", f32(3, 8, 8)),
    "first": f32(3, 8),
    "second": f32(3, 8),
    "router": f32(3, 8, 4),
    "up": f32(3, 8, 32),
    "down": f32(3, 16, 8),
}
ARGUMENTS = {"table": f32(11, 8), "layers": LAYERS}, i32(5)
METADATA = False
