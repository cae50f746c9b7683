"""A loop that is repeated keeps its own frame inside that of the repeat."""

from jax import lax

from tests.helpers.support import f32


def main(x):
    for _ in range(4):
        x = lax.scan(lambda x, _: (lax.cos(lax.sin(lax.exp(lax.abs(x)))), None), x, length=5)[0]
    return x


ARGUMENTS = (f32(4),)
OPTIONS = {"max_nodes": 12}
