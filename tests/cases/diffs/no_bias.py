"""A weight goes, with its op, its gradient and its optimiser's state."""

import jax
import jax.numpy as jnp
import optax

from tests.helpers.support import f32

EACH_OP = False
OPTIMISER = optax.sgd(0.1, momentum=0.9)


def dense(layer, x):
    return jnp.tanh(x @ layer["w"] + layer["b"] if "b" in layer else x @ layer["w"])


def before(layers, state, x):
    value, gradients = jax.value_and_grad(lambda layers: dense(layers[1], dense(layers[0], x)).sum())(layers)
    updates, state = OPTIMISER.update(gradients, state)
    return value, optax.apply_updates(layers, updates), state


after = before


def arguments(layer):
    return [layer] * 2, jax.eval_shape(OPTIMISER.init, [layer] * 2), f32(2, 4)


ARGUMENTS, NEW_ARGUMENTS = arguments({"w": f32(4, 4), "b": f32(4)}), arguments({"w": f32(4, 4)})
