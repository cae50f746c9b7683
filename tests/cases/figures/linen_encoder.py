"""Linen's modules keep their names and classes, and wrappers that only add a skip give way to what they hold."""

import jax
import pytest

from tests.helpers.support import i32

nn = pytest.importorskip("flax.linen")


class Skip(nn.Module):
    attends: bool

    @nn.compact
    def __call__(self, x):
        inner = nn.MultiHeadDotProductAttention(2) if self.attends else nn.Dense(8)
        return x + inner(nn.LayerNorm()(x))


class Block(nn.Module):
    @nn.compact
    def __call__(self, x):
        return Skip(False)(Skip(True)(x))


class Encoder(nn.Module):
    @nn.compact
    def __call__(self, tokens):
        x = nn.Embed(9, 8)(tokens)
        for _ in range(2):
            x = Block()(x)
        return nn.Dense(3, name="head")(x.mean(1))


def main(params, tokens):
    return Encoder().apply(params, tokens)


ARGUMENTS = jax.eval_shape(Encoder().init, jax.random.key(0), i32(2, 5)), i32(2, 5)
