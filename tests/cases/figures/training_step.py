"""The light steps after the last weight are the loss, which reads the labels. One backward and one update follow."""

import jax
import jax.numpy as jnp
import optax

from tests.cases.figures import transformer
from tests.helpers.support import i32

OPTIMISER = optax.adam(1e-3)


def main(params, state, tokens, labels):
    loss, grads = jax.value_and_grad(lambda p: -jnp.mean(transformer.main(p, tokens) * jax.nn.one_hot(labels, 11)))(
        params
    )
    updates, state = OPTIMISER.update(grads, state)
    return optax.apply_updates(params, updates), state, loss


PARAMS = {**transformer.ARGUMENTS[0], "layers": [transformer.LAYER]}
ARGUMENTS = PARAMS, jax.eval_shape(OPTIMISER.init, PARAMS), i32(5), i32(5)
