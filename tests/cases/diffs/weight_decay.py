"""An optimiser gets another link, which does the same to each weight and nests the state in another way."""

import jax
import jax.numpy as jnp
import optax

from tests.helpers.support import f32

EACH_OP = False
WEIGHTS = {"w": f32(4, 4), "b": f32(4)}


def training(optimiser):
    def step(weights, state, x):
        value, gradients = jax.value_and_grad(lambda p: jnp.tanh(x @ p["w"] + p["b"]).sum())(weights)
        updates, state = optimiser.update(gradients, state, weights)
        return value, optax.apply_updates(weights, updates), state

    return step, (WEIGHTS, jax.eval_shape(optimiser.init, WEIGHTS), f32(2, 4))


before, ARGUMENTS = training(optax.adam(0.1))
after, NEW_ARGUMENTS = training(optax.adamw(0.1))
