"""Names that are short enough keep the start that they share."""

import jax

from tests.helpers.support import f32


def main(params, x):
    for p, name in zip(params, ["expand", "mix", "squeeze", "excite", "project"], strict=True):
        with jax.named_scope(f"neck_{name}"):
            x = jax.nn.gelu(jax.nn.standardize(x @ p["w"] + p["b"]))
    return x


ARGUMENTS = [{"w": f32(n, n + 1), "b": f32(n + 1)} for n in range(4, 9)], f32(2, 4)
