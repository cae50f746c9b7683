"""A library's loop of known length over weights is a recurrent layer, and no solver."""

import jax
import jax.numpy as jnp
import pytest

from tests.helpers.support import f32

nn = pytest.importorskip("flax.linen")


class Cell(nn.Module):
    @nn.compact
    def __call__(self, state, x):
        state = nn.gelu(nn.Dense(4)(x) + nn.Dense(4)(state))
        return state, state


class Net(nn.Module):
    @nn.compact
    def __call__(self, xs):
        scanned = nn.scan(Cell, variable_broadcast="params", split_rngs={"params": False})
        _, states = scanned(name="cell")(jnp.zeros(4), nn.gelu(xs))
        return nn.softmax(nn.Dense(2)(states))


def main(params, xs):
    return Net().apply(params, xs)


ARGUMENTS = jax.eval_shape(Net().init, jax.random.key(0), f32(5, 3)), f32(5, 3)
