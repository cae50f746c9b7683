"""Small models in NNX and Linen, whose calls and weights are easy to count by hand."""

import flax.linen as nn
import jax
from flax import nnx

from tests.programs.modular import apply


class Block(nnx.Module):
    def __init__(self, rngs):
        self.up, self.down = nnx.Linear(8, 16, rngs=rngs), nnx.Linear(16, 8, rngs=rngs)

    def __call__(self, x):
        return x + self.down(nnx.relu(self.up(x)))


class Net(nnx.Module):
    def __init__(self, run=apply, depth=2, *, rngs):
        self.blocks = nnx.List(Block(rngs) for _ in range(depth))
        self.head = nnx.Linear(8, 3, rngs=rngs)
        self.run = run

    def __call__(self, x):
        for block in self.blocks:
            x = self.run(block, x)
        return self.head(x)


class Scanned(nnx.Module):
    def __init__(self, rngs):
        self.layers = nnx.vmap(lambda key: Block(nnx.Rngs(key)))(jax.random.split(rngs.params(), 3))

    def __call__(self, x):
        return nnx.scan(lambda x, layer: layer(x), in_axes=(nnx.Carry, 0), out_axes=nnx.Carry)(x, self.layers)


class Normed(nnx.Module):
    def __init__(self, rngs):
        self.up = nnx.Linear(8, 16, rngs=rngs)
        self.norm = nnx.BatchNorm(16, rngs=rngs)
        self.drop = nnx.Dropout(0.5, rngs=rngs)

    def __call__(self, x):
        return self.drop(self.norm(self.up(x)))


class LinenBlock(nn.Module):
    @nn.compact
    def __call__(self, x, _):
        return x + nn.Dense(8, name="down")(nn.relu(nn.Dense(16, name="up")(x))), None


class LinenScanned(nn.Module):
    @nn.compact
    def __call__(self, x):
        scanned = nn.scan(nn.remat(LinenBlock), variable_axes={"params": 0}, split_rngs={"params": True}, length=3)
        return nn.Dense(3, name="head")(scanned(name="layers")(x, None)[0])


class LinenNormed(nn.Module):
    is_frozen: bool = False

    @nn.compact
    def __call__(self, x):
        return nn.BatchNorm(self.is_frozen, name="norm")(nn.Dense(16, name="up")(x))


class LinenDecoder(nn.Module):
    @nn.compact
    def __call__(self, x):
        return nn.MultiHeadDotProductAttention(2, decode=True, name="attention")(x)
