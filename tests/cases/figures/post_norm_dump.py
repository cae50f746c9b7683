"""A value that a query, a key, a value and a sum read is the stream, and a norm after most sums ends their blocks."""

import jax

from tests.helpers.support import f32


def main(params, x):
    for q, k, v, out, up, down in params:
        x = jax.nn.standardize(x + jax.nn.softmax((x @ q) @ (x @ k).T) @ (x @ v) @ out)
        x = jax.nn.standardize(x + jax.nn.relu(x @ up) @ down)
    return x


ARGUMENTS = [[f32(4, 4)] * 6] * 3, f32(3, 4)
METADATA = False
