"""The first layer goes while the batch grows, so no layer keeps its number or its types."""

import equinox as eqx
import jax
from jax import lax

from tests.helpers.support import f32

EACH_OP = False


class Dense(eqx.Module):
    w: jax.Array
    activation: object = eqx.field(static=True)

    def __call__(self, x):
        return self.activation(x @ self.w)


def before(layers, x):
    for layer in layers:
        x = layer(x)
    return x


after = before
LAYERS = [Dense(f32(4, 4), each) for each in (lax.sin, lax.tanh, lax.exp)]
ARGUMENTS = LAYERS, f32(2, 4)
NEW_ARGUMENTS = LAYERS[1:], f32(3, 4)
