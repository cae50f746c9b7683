"""A softmax is an attention only between two products of activations. A result may have a weight's type."""

import jax

from tests.helpers.support import f32


def inspected(p, x):
    shares = jax.nn.softmax((x @ p["q"]) @ (x @ p["k"]).T)
    return shares @ x, shares.max(0)


def pooled(p, x):
    return jax.nn.softmax((x @ p["score"]).T) @ x @ p["out"]


def compared(p, x):
    return jax.nn.softmax((x @ p["q"]) @ (x @ p["k"]).T) @ p["out"]


def main(params, x):
    x, peaks = inspected(params["first"], x)
    return jax.nn.gelu(compared(params["third"], pooled(params["second"], x))), peaks


PAIR = {"q": f32(4, 4), "k": f32(4, 4)}
ARGUMENTS = (
    {"first": PAIR, "second": {"score": f32(4, 3), "out": f32(4, 4)}, "third": {**PAIR, "out": f32(3, 7)}},
    f32(5, 4),
)
