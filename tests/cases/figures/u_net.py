"""A U keeps all its boxes, so that its skips show. A broadcast that is merged into an axis is a repeat."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32


def level(p, x):
    for name in ("first", "second"):
        x = jax.nn.relu(jax.lax.conv(x, p[name], (1,), "SAME"))
    return x


def main(params, x):
    skips = []
    for p in params["down"]:
        skips.append(level(p, x))
        x = jax.lax.reduce_window(skips[-1], 0.0, jax.lax.add, (1, 1, 2), (1, 1, 2), "VALID") / 2
    x = level(params["middle"], x)
    for p in params["up"]:
        x = level(p, jnp.concatenate([jnp.repeat(x, 2, 2), skips.pop()], 1))
    return x


def weights(before, after):
    return {"first": f32(after, before, 3), "second": f32(after, after, 3)}


PARAMS = {
    "down": [weights(n, 2 * n) for n in (2, 4, 8)],
    "middle": weights(16, 32),
    "up": [weights(3 * n, n) for n in (16, 8, 4)],
}
ARGUMENTS = PARAMS, f32(1, 2, 32)
