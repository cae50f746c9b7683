"""A new module holds an array that no op reads."""

import equinox as eqx
import jax
import jax.numpy as jnp

from tests.helpers.support import f32

EACH_OP = False


class Gate(eqx.Module):
    w: jax.Array
    spare: jax.Array

    def __call__(self, x):
        return jnp.tanh(x @ self.w)


class Stack(eqx.Module):
    gates: list

    def __call__(self, x):
        for gate in self.gates:
            x = gate(x)
        return x


def before(model, x):
    return model(x)


after = before
ARGUMENTS = Stack([Gate(f32(4, 4), f32(3))]), f32(2, 4)
NEW_ARGUMENTS = Stack([Gate(f32(4, 4), f32(3)), Gate(f32(4, 4), f32(3))]), f32(2, 4)
