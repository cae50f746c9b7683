"""A fusion moves what the same ops would move to and from its operands if they stood alone."""

import pytest
from jax import lax

from tests.helpers.costs import of_compiled, xla
from tests.helpers.support import f32, i32

PARAMETERS = "w = f32[100,64] parameter(0)\n i = s32[] parameter(1)\n u = f32[1,64] parameter(2)\n"
SLICE = "f32[1,64] dynamic-slice({}, i, i), dynamic_slice_sizes={{1,64}}"
UPDATE = "f32[100,64] dynamic-update-slice({}, u, i, i)"


def nested(body, result, depth):
    callees, text = "", body
    for level in range(depth):
        callees += f"level{level} {{ {PARAMETERS}{text} }}\n"
        text = f"ROOT f = {result} fusion(w, i, u), kind=kLoop, calls=level{level}"
    return of_compiled(PARAMETERS + text, callees)


@pytest.mark.parametrize("depth", [1, 2, 3])
@pytest.mark.parametrize("source", ["w", "view"])
def test_a_slice_or_an_update_moves_only_its_part(depth, source):
    view = "view = f32[100,64] bitcast(w)\n"
    sliced = xla(lambda w, i: lax.dynamic_slice(w, (i, i), (1, 64), allow_negative_indices=False), f32(100, 64), i32())
    assert nested(f"{view}ROOT s = {SLICE.format(source)}", "f32[1,64]", depth).total.bytes == sliced[2]
    updated = nested(f"{view}ROOT s = {UPDATE.format(source)}", "f32[100,64]", depth)
    assert (updated.total.bytes, updated.memory.estimate.made.size) == (sliced[2], 0)


@pytest.mark.parametrize("depth", [1, 2])
def test_an_update_that_is_computed_on_is_not_in_place(depth):
    stats = nested(f"s = {UPDATE.format('w')}\n ROOT n = f32[100,64] negate(s)", "f32[100,64]", depth)
    assert (stats.total.bytes, stats.memory.estimate.made.size) == (2 * 25600 + 256 + 4, 25600)


def test_one_of_several_results_is_updated_in_place():
    result = "(f32[1,64], f32[100,64])"
    stats = nested(f"s = {UPDATE.format('w')}\n n = f32[1,64] negate(u)\n ROOT t = {result} tuple(n, s)", result, 1)
    assert (stats.total.bytes, stats.memory.estimate.made.size) == (3 * 256 + 4, 256)
