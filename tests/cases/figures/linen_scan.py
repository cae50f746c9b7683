"""A loop's body that only calls a module is that module."""

import jax
import pytest

from tests.helpers.support import f32

nn = pytest.importorskip("flax.linen")


class Block(nn.Module):
    @nn.compact
    def __call__(self, x):
        h = nn.Dense(4)(nn.gelu(nn.Dense(8)(nn.LayerNorm()(x))))
        return nn.LayerNorm()(x + h)


def body(x, params):
    return Block().apply(params, x), None


def main(params, x):
    return jax.nn.softmax(jax.lax.scan(body, x, params)[0])


ONE = jax.eval_shape(Block().init, jax.random.key(0), f32(2, 4))
ARGUMENTS = jax.tree.map(lambda each: f32(5, *each.shape), ONE), f32(2, 4)
