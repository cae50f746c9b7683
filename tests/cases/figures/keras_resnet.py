"""The ReLU after most additions ends their blocks. A chain is a block, and a fused layer keeps its name."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32


def named(name, step, *operands):
    with jax.named_scope(name):
        return step(*operands)


def main(params, x):
    x = jax.nn.relu(named("stem", jnp.matmul, x, params["stem"]))
    for stage, (down, across, *blocks) in enumerate(params["stages"]):
        x = named(f"conv{stage}_down", jnp.matmul, x, down)
        x = named(f"conv{stage}_across", jnp.matmul, jnp.sort(x), across) if stage % 2 else x
        for number, (first, second) in enumerate(blocks):
            y = jax.nn.relu(named(f"conv{stage}_block{number}_1", jnp.matmul, x, first))
            x = x + named(f"conv{stage}_block{number}_2", jnp.matmul, y, second)
            x = jax.nn.relu(x) if stage < 4 else x
        x = jnp.flip(x) if stage % 3 else jnp.cumsum(x, 0)
    return jax.nn.relu(named("head", jnp.matmul, x, params["head"]))


STAGES = [[f32(n, n + 1), f32(n + 1, n + 1), *[(f32(n + 1, 2), f32(2, n + 1))] * (n % 3 + 2)] for n in range(3, 8)]
ARGUMENTS = {"stem": f32(2, 3), "stages": STAGES, "head": f32(8, 2)}, f32(2, 2)
