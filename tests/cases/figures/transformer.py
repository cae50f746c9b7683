"""Functions name the parts of a layer, layers fold into a stack, and a table of positions is no bias."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32, i32


def norm(p, x):
    x = x - x.mean(-1, keepdims=True)
    return x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-5) * p["gain"] + p["bias"]


def attend(p, x):
    q, k, v = (x @ p[name] for name in ("query", "key", "value"))
    scores = jnp.where(jnp.tri(5, dtype=bool), (q * 0.3) @ k.T, -1e9)
    return jax.nn.softmax(scores) @ v @ p["out"]


def feed_forward(p, x):
    return jax.nn.gelu(x @ p["up"] + p["b"]) @ p["down"]


def block(p, x):
    x = x + attend(p["attention"], norm(p["first"], x))
    return x + feed_forward(p["mlp"], norm(p["second"], x))


def main(params, tokens):
    x = jnp.take(params["table"], tokens, axis=0) * 3.0 + params["positions"]
    for layer in params["layers"]:
        x = block(layer, x)
    return jax.nn.log_softmax(x @ params["head"])


NORM = {"gain": f32(8), "bias": f32(8)}
LAYER = {
    "first": NORM,
    "second": NORM,
    "attention": dict.fromkeys(["query", "key", "value", "out"], f32(8, 8)),
    "mlp": {"up": f32(8, 16), "b": f32(16), "down": f32(16, 8)},
}
ARGUMENTS = {"table": f32(11, 8), "positions": f32(5, 8), "layers": [LAYER] * 3, "head": f32(8, 11)}, i32(5)
