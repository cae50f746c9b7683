"""A lifted module keeps its whole path, an item of a list has its list's name, and a class tells what ops cannot."""

import jax.numpy as jnp
import pytest

from tests.helpers.support import f32

nnx = pytest.importorskip("flax.nnx")


class Block(nnx.Module):
    def __init__(self, rngs):
        self.up, self.down = nnx.Linear(4, 8, rngs=rngs), nnx.Linear(8, 4, rngs=rngs)

    def __call__(self, x):
        return self.down(nnx.relu(self.up(x)))


class Stack(nnx.List):
    def __call__(self, x):
        for layer in self:
            x = layer(x)
        return x


class Wrapper(nnx.Module):
    def __init__(self, inner):
        self.inner = inner

    def __call__(self, x):
        return self.inner(x)


class Shuffle(nnx.Module):
    def __call__(self, x):
        return jnp.sort(x) + jnp.flip(x)


class Squash(nnx.Module):
    def __call__(self, x):
        return jnp.tanh(x)


class Net(nnx.Module):
    def __init__(self, rngs):
        self.net = Wrapper(nnx.Sequential(nnx.Linear(4, 4, rngs=rngs), *[Block(rngs) for _ in range(3)]))
        self.shuffle = Shuffle()
        self.tail = Stack([Block(rngs), nnx.LayerNorm(4, rngs=rngs), Block(rngs)])
        self.heads = nnx.Dict(left=nnx.List([Block(rngs)]), right=nnx.Linear(4, 4, rngs=rngs))

    def __call__(self, x):
        x = self.heads["right"](self.tail(self.shuffle(self.net(x))))
        return Squash()(Shuffle()(self.heads["left"][0](x)))


def main(model, x):
    return model(x)


ARGUMENTS = nnx.eval_shape(lambda: Net(nnx.Rngs(0))), f32(2, 4)
