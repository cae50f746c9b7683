"""One norm takes the place of another, with which it shares a few ops."""

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax

from tests.helpers.support import f32

EACH_OP = False


class LayerNorm(eqx.Module):
    gain: jax.Array

    def __call__(self, x):
        x = x - x.mean(-1, keepdims=True)
        return x / jnp.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * self.gain


class RMSNorm(eqx.Module):
    gain: jax.Array

    def __call__(self, x):
        return x * lax.rsqrt(jnp.square(x).mean(-1, keepdims=True)) * self.gain


def before(norms, x):
    return jax.value_and_grad(lambda norms: norms[1](jnp.tanh(norms[0](x))).sum())(norms)


after = before
ARGUMENTS = [LayerNorm(f32(4))] * 2, f32(2, 4)
NEW_ARGUMENTS = [RMSNorm(f32(4))] * 2, f32(2, 4)
