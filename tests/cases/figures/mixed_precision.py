"""An edge has the type that a call returns, and a panel's entry the type that the call is given."""

import jax

from tests.helpers.support import f32


def layer(p, x):
    x = x.astype("float32")
    return (jax.nn.gelu(x @ p["up"]) @ p["down"]).astype("bfloat16")


def main(params, x):
    x = (x @ params["stem"]).astype("bfloat16").reshape(4, 4)
    for p in params["layers"]:
        x = layer(p, x)
    return (x.astype("float32") @ params["head"]).astype("float16").cumsum(0)


ARGUMENTS = {"stem": f32(3, 8), "layers": [{"up": f32(4, 8), "down": f32(8, 4)}] * 4, "head": f32(4, 2)}, f32(2, 3)
