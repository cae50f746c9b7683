"""A module that only holds a stack of blocks gives way to it, and the stack keeps its path."""

import pytest

from tests.helpers.support import f32

nnx = pytest.importorskip("flax.nnx")


class Block(nnx.Module):
    def __init__(self, rngs):
        self.mix = nnx.Conv(4, 4, (3,), rngs=rngs)
        self.norm = nnx.BatchNorm(4, use_running_average=True, rngs=rngs)
        self.project = nnx.Linear(4, 4, rngs=rngs)

    def __call__(self, x):
        return x + self.project(nnx.relu(self.norm(self.mix(x))))


class Net(nnx.Module):
    def __init__(self, rngs):
        self.encoder = nnx.Sequential(Block(rngs), Block(rngs))
        self.middle = nnx.GroupNorm(4, 2, rngs=rngs)
        self.decoder = nnx.Sequential(Block(rngs), Block(rngs), Block(rngs))

    def __call__(self, x):
        return self.decoder(self.middle(self.encoder(x)))


def main(model, x):
    return model(x)


ARGUMENTS = nnx.eval_shape(lambda: Net(nnx.Rngs(0))), f32(2, 6, 4)
