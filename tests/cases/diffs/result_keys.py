"""The same ops, and yet another loss."""

from tests.helpers.support import f32

ARGUMENTS = (f32(3),)


def before(x):
    return {"loss": x.sum(), "norm": x.max()}


def after(x):
    return {"acc": x.sum(), "loss": x.max()}
