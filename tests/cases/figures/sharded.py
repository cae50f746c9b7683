"""Collectives on activations have boxes of their own, and the caption counts those on weights."""

import jax
import numpy as np

from tests.helpers.support import f32

MESH = jax.sharding.Mesh(np.array(jax.devices()[:2]), "x")
WHOLE, ROWS = jax.sharding.PartitionSpec(), jax.sharding.PartitionSpec("x")


def layers(params, x):
    for p in params:
        up = jax.lax.all_gather(p["up"], "x", tiled=True)
        x = x + jax.lax.psum(jax.nn.gelu(x @ up) @ p["down"], "x")
    return x


def main(params, x):
    return jax.shard_map(layers, mesh=MESH, in_specs=(ROWS, WHOLE), out_specs=WHOLE, check_vma=False)(params, x)


ARGUMENTS = [{"up": f32(4, 8), "down": f32(16, 4)}] * 5, f32(2, 4)
