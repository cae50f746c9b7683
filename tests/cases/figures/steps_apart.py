"""A table takes no bias, and an activation no gain. A scale that is state goes with its product."""

import jax
import jax.numpy as jnp
import numpy as np

from tests.helpers.support import f32, i32

MESH = jax.sharding.Mesh(np.array(jax.devices()[:2]), "x")
WHOLE = jax.sharding.PartitionSpec()


def layers(variables, tokens):
    params, state = variables["params"], variables["state"]
    x = params["table"][tokens] + params["offset"]
    x = jax.nn.relu(x) * params["gain"]
    x = jnp.tanh(x @ params["up"])
    x = (x / state["scales"]) @ params["down"]
    x = x * jax.lax.rsqrt(jax.lax.psum((x * x).sum(-1, keepdims=True), "x"))
    cache = jax.lax.dynamic_update_slice(state["cache"], x, (0, 0))
    shares, chosen = jax.lax.top_k(cache @ params["router"], 2)
    return jax.nn.softmax(shares) * (chosen > 0)


def main(variables, tokens):
    return jax.shard_map(layers, mesh=MESH, in_specs=WHOLE, out_specs=WHOLE, check_vma=False)(variables, tokens)


PARAMS = {"table": f32(9, 4), "offset": f32(4), "gain": f32(4), "up": f32(4, 8), "down": f32(8, 4), "router": f32(4, 5)}
ARGUMENTS = {"params": PARAMS, "state": {"scales": f32(8), "cache": f32(6, 4)}}, i32(3)
