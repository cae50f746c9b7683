"""A product of two activations is of the model, and not of the loss. Three labels are too many to name."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32, i32


def loss(params, images, texts, labels, mask, more):
    logits = jnp.tanh(images @ params["image"]) @ jnp.tanh(texts @ params["text"]).T
    return jnp.sum(jax.nn.log_softmax(logits) * (labels > 0) * (mask > 0) * (more > 0))


main = jax.grad(loss)
ARGUMENTS = {"image": f32(4, 5), "text": f32(6, 5)}, f32(3, 4), f32(3, 6), i32(3, 3), i32(3, 1), i32(1, 3)
