"""A named layer goes while the others get another activation, so that only their names are as they were."""

import jax.numpy as jnp

from tests.cases.diffs import named_layer_removed as stack

EACH_OP = False
before = after = stack.before
ARGUMENTS, NEW_ARGUMENTS = stack.arguments([0, 1, 2]), stack.arguments([1, 2], activation=jnp.sin)
