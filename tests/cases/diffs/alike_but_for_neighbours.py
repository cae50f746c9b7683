"""Ops of one kind are told apart by the ops around them."""

from tests.helpers.support import f32

ARGUMENTS = [f32(2, 2)] * 4, f32(2, 2)


def before(w, a):
    v0 = a * a
    v1 = a * v0
    v2 = -v0
    return (v1 + v2).sum()


def after(w, a):
    v0 = a * w[3]
    v1 = a * v0
    v2 = -v0
    return (v1 + v2).sum()
