"""Layers that differ only in their sizes are one stack, which gives no size that only the first has."""

import jax
import numpy as np

from tests.helpers.support import f32


def main(kernels, x):
    for kernel in kernels:
        x = jax.nn.relu(jax.lax.conv(x, kernel, (1,), "VALID"))
    return jax.nn.softmax(jax.nn.gelu(x.mean(2) @ np.ones((23, 5))) @ np.ones((5, 2)))


ARGUMENTS = [f32(width + 1, width, width - 2) for width in range(3, 23)], f32(1, 3, 300)
