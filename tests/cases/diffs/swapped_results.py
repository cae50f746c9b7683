"""Two names of results change places, and a third result is new."""

from tests.helpers.support import f32

ARGUMENTS = (f32(4),)


def before(x):
    return {"high": x.max(), "low": x.min()}


def after(x):
    return {"high": x.min(), "low": x.max(), "total": x.sum()}
