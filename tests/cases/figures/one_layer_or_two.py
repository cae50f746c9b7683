"""A product takes its padding, its scale and one bias. A second bias, a table of offsets and a negation stay apart."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32


def main(params, x):
    x = jax.lax.conv(jnp.pad(x, ((0, 0), (0, 0), (1, 1))), params["conv"], (1,), "VALID")[0]
    x = jax.nn.gelu(x) @ params["biased"] + params["bias"] + params["second_bias"]
    x = jax.nn.gelu(x) @ params["placed"] + params["places"]
    return jax.nn.softmax(
        jax.nn.gelu(jax.nn.standardize(-(jax.nn.gelu(x) @ params["negated"])) + params["more_places"])
    )


PARAMS = {
    "conv": f32(5, 2, 3),
    **dict.fromkeys(["biased", "placed", "negated"], f32(4, 4)),
    **dict.fromkeys(["bias", "second_bias"], f32(4)),
    **dict.fromkeys(["places", "more_places"], f32(5, 4)),
}
ARGUMENTS = PARAMS, f32(1, 2, 4)
