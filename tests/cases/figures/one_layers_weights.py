"""Calls that each take a part of one item of a list are not named as that item."""

import jax

from tests.helpers.support import f32


def half(p, x):
    return jax.nn.gelu(x @ p[0]) @ p[1]


def main(params, x):
    for p in params["layers"]:
        x = half((p["a"], p["b"]), x)
        x = half((p["c"], p["d"]), jax.nn.standardize(x))
    return x


ARGUMENTS = {"layers": [dict.fromkeys("abcd", f32(4, 4))] * 2}, f32(2, 4)
