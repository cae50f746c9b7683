"""A scan over stacked weights is a stack of layers with no carry, even inside a call."""

import jax

from tests.cases.figures import transformer
from tests.helpers.support import f32, i32


def trunk(layers, x):
    return jax.lax.scan(lambda x, p: (transformer.block(p, x), None), x, layers)[0]


def main(params, tokens):
    return trunk(params["layers"], params["table"][tokens]) @ params["head"]


STACKED = jax.tree.map(lambda each: f32(6, *each.shape), transformer.LAYER)
ARGUMENTS = {"table": f32(11, 8), "layers": STACKED, "head": f32(8, 11)}, i32(5)
