"""An op comes among others of its kind. The first guess at which is then improved."""

from tests.helpers.support import f32

ARGUMENTS = [f32(2, 2)] * 4, f32(2, 2)


def before(w, a):
    v0 = a + 1
    v1 = v0
    v2 = v0 + 1
    v3 = v2 - v1
    v4 = v2 + 1
    v5 = v4 + v3
    return v5.sum()


def after(w, a):
    v0 = a + 1
    v1 = v0 + 1
    v2 = v0 + 1
    v3 = v2 - v1
    v4 = v2 + 1
    v5 = v1 * w[0]
    return (v3 + v4 + v5).sum()
