"""Programs whose Python objects hold a string that must not be published. tests/saved has snapshots."""

import dataclasses
import functools

import jax
import numpy as np
from jax.experimental import io_callback

TOKEN = "hunter2-token"


def send(value, key):
    return np.asarray(value) * len(key)


class Client:
    def __init__(self, key):
        self.key = key

    def __repr__(self):
        return f"Client({self.key})"

    def __call__(self, value):
        return send(value, self.key)


@dataclasses.dataclass(frozen=True)
class Settings:
    key: str

    def send(self, value):
        return send(value, self.key)

    __call__ = send


@jax.tree_util.register_dataclass
@dataclasses.dataclass
class State:
    value: jax.Array
    key: str = dataclasses.field(metadata={"static": True})


def scored_with(key):
    long = key * 30

    @jax.custom_vjp
    def clip(x):
        return x

    clip.defvjp(lambda x: (x, None), lambda _, g: (g * len(key),))

    def scored(x):
        x = jax.pure_callback(lambda v: send(v, key), x, x)
        x = jax.pure_callback(lambda v: send(v, long), x, x)
        x = jax.pure_callback(functools.partial(send, key=key), x, x)
        for callback in (Client(key), Settings(key), Settings(key).send):
            x = io_callback(callback, x, x)
        jax.debug.callback(send, x, key=key)
        x = jax.checkpoint(lambda x: x * 2, policy=lambda *_, **__: bool(key))(x)
        return State(clip(x), key)

    return scored


scored = scored_with(TOKEN)
