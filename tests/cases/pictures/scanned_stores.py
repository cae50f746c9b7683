"""What a loop makes from its counter alone goes with the block that uses it."""

import jax

from tests.helpers.support import f32


def step(carry):
    trip, state, *stores = carry
    for _ in range(2):
        state = jax.lax.tanh(jax.lax.sin(state) @ state)
    stored = [
        jax.lax.dynamic_update_slice_in_dim(store, made(state)[None], trip, 0)
        for store, made in zip(stores, [jax.lax.cos, jax.lax.exp, jax.lax.abs], strict=True)
    ]
    return trip + 1, state @ state, *stored


def main(state, store):
    return jax.lax.while_loop(lambda carry: carry[0] < 5, step, (0, state, store, store, store))[1:]


ARGUMENTS = f32(2, 2), f32(5, 2, 2)
OPTIONS = {"max_nodes": 20}
