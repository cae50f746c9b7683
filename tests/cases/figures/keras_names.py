"""Scopes whose names nest give their shared start to the block that they make."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32


def main(params, x):
    for number, (first, second) in enumerate(params):
        with jax.named_scope(f"stage{number}_in"):
            y = x @ first
        with jax.named_scope(f"stage{number}_act"):
            y = ACTIVATIONS[number](y)
        with jax.named_scope(f"stage{number}_out"):
            y = y @ second
        x = x + y
    return x


ACTIVATIONS = [jax.nn.gelu, jax.nn.relu, jnp.tanh, jax.nn.silu, jax.nn.elu, jax.nn.softmax]
ARGUMENTS = [(f32(4, 8), f32(8, 4))] * 6, f32(2, 4)
