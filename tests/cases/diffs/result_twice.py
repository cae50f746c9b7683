"""A value is returned under one more name."""

from tests.helpers.support import f32

ARGUMENTS = (f32(4),)


def before(x):
    return {"loss": x.sum()}


def after(x):
    loss = x.sum()
    return {"error": loss, "loss": loss}
