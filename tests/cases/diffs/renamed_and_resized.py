"""A module gets a new name while the batch grows."""

import jax.numpy as jnp

from tests.cases.diffs.named_layer_removed import Dense, Stack
from tests.helpers.support import f32

EACH_OP = False


def before(model, x):
    return model(x)


after = before
ARGUMENTS = Stack({"hidden": Dense(f32(4, 4), jnp.tanh)}), f32(2, 4)
NEW_ARGUMENTS = Stack({"inner": Dense(f32(4, 4), jnp.tanh)}), f32(3, 4)
