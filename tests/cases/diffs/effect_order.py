"""Two prints change places."""

import jax

from tests.helpers.support import f32

ARGUMENTS = f32(), f32()


def before(a, b):
    jax.debug.print("a is {}", a, ordered=True)
    jax.debug.print("b is {}", b, ordered=True)


def after(a, b):
    jax.debug.print("b is {}", b, ordered=True)
    jax.debug.print("a is {}", a, ordered=True)
