"""Every layer of a trained stack has another activation."""

import jax

from tests.helpers.support import f32

EACH_OP = False
ARGUMENTS = [{"w": f32(4, 4), "b": f32(4)}] * 3, f32(2, 4)


def gradient_with(activation):
    def dense(layer, x):
        return activation(x @ layer["w"] + layer["b"])

    def loss(layers, x):
        for layer in layers:
            x = dense(layer, x)
        return x.sum()

    return jax.value_and_grad(loss)


before, after = gradient_with(jax.nn.gelu), gradient_with(jax.nn.silu)
