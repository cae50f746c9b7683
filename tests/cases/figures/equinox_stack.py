"""A library's layers with no names are called by role or by class, and a module that only adds keeps its name."""

import equinox as eqx
import jax

from tests.helpers.support import f32


class Join(eqx.Module):
    def __call__(self, a, b):
        return a + b


class Net(eqx.Module):
    body: eqx.nn.MLP
    norm: eqx.nn.GroupNorm
    join: Join

    def __call__(self, x):
        x = self.join(x, self.body(self.norm(x)))
        x = eqx.nn.MaxPool1d(2, 2)(x[None])[0]
        return eqx.nn.LayerNorm(2, use_weight=False, use_bias=False)(x)


def main(model, x):
    return model(x)


ARGUMENTS = Net(eqx.nn.MLP(4, 4, 8, 2, jax.nn.gelu, key=jax.random.key(0)), eqx.nn.GroupNorm(2, 4), Join()), f32(4)
