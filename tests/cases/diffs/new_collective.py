"""A result is scaled, and summed over the devices. The collective has an entry of its own."""

import jax
import jax.numpy as jnp
from jax import lax

from tests.helpers.support import f32

EACH_OP = False
STAGE = "hlo"
ARGUMENTS = (f32(8),)


def sharded(function):
    mesh = jax.sharding.Mesh(jax.devices()[:2], "x")
    return jax.shard_map(function, mesh=mesh, in_specs=jax.P("x"), out_specs=jax.P("x"), check_vma=False)


before, after = sharded(lambda x: jnp.tanh(x)), sharded(lambda x: lax.psum(jnp.tanh(x) * 2, "x"))
