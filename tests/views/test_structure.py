"""Blocks that the shape of the graph gives, where there are no names to go by."""

import jax
from jax import lax

from graphtool.program.program import Program
from graphtool.views import structure
from graphtool.views.build import prepare
from graphtool.views.groups import Group, ops_of
from graphtool.views.model import ViewOptions
from tests.helpers.support import f32, traced

COUNTER = jax.ShapeDtypeStruct((), "int32")


def parts_of(function, *arguments):
    return prepare(Program(traced(function, *arguments)), ViewOptions(), limit=1).root.parts


def blocks_in(items):
    blocks = [item for item in items if isinstance(item, Group) and item.kind == structure.BLOCK]
    return sorted(sorted(op.label for op in ops_of(block)) for block in blocks)


def test_sums_on_an_index_that_comes_from_data_go_with_its_source():
    def main(x):
        best = lax.argmax(lax.sin(x), 0, "int32")
        return lax.neg(best), lax.abs(best)

    assert blocks_in(structure.between_landmarks(parts_of(main, f32(4)))) == [["abs", "argmax", "neg", "sin"]]


def test_a_counter_s_result_stays_out_of_its_block():
    parts = parts_of(lambda count: lax.neg(lax.abs(count)), COUNTER)
    assert blocks_in(structure.between_landmarks(parts)) == [["abs", "neg"]]


def test_a_loop_s_counter_stays_out_of_the_block_that_reads_it():
    def main(x, count):
        return lax.scan(lambda held, _: (lax.add(held, lax.argmax(x, 0, "int32")), None), count, length=3)[0]

    (loop,) = [part for part in parts_of(main, f32(4), COUNTER) if isinstance(part, Group)]
    assert blocks_in(structure.between_landmarks(loop.ops)) == [["add", "argmax"]]


def around_a_call(size):
    @jax.jit
    def bulk(x):
        for _ in range(size):
            x = lax.tanh(x)
        return x

    return parts_of(lambda x: lax.abs(lax.cos(bulk(lax.exp(lax.sin(x))))), f32(4))


def test_what_comes_before_the_bulk_is_apart_from_what_comes_after():
    assert blocks_in(structure.around_the_bulk(around_a_call(8))) == [["abs", "cos", "result"], ["exp", "sin", "x"]]


def test_a_part_with_under_half_of_the_ops_is_no_bulk():
    assert structure.around_the_bulk(around_a_call(4)) is None


def test_a_chain_is_cut_into_stretches_of_like_size():
    def main(x):
        for _ in range(16):
            x = lax.sin(x)
        return x

    assert [len(block) for block in blocks_in(structure.contract(parts_of(main, f32(4)), 4))] == [8, 8]
