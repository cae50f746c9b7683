"""A sum of a product and a smaller array is no residual sum, so it joins the light ops."""

from jax import lax

from tests.helpers.support import f32


def main(up, down, x):
    x = x @ up
    return lax.abs(lax.cos(x + lax.sin(x[:1]))) @ down


ARGUMENTS = f32(4, 8), f32(8, 3), f32(2, 4)
OPTIONS = {"max_nodes": 9}
