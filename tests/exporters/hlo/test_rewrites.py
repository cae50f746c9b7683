"""An op with no metadata belongs to the op that XLA rewrote it from, or else to nothing."""

import inspect
import random

import jax
import jax.numpy as jnp
import pytest
from jax import lax

from graphtool.analyses.provenance import author_of
from graphtool.exporters.hlo.parser import parse_as_written
from graphtool.exporters.hlo.rewrites import with_origins_of_rewrites
from graphtool.exporters.jax.compiling import hlo_text
from graphtool.ir import NO_ORIGIN
from graphtool.ir.dialects.ops import only_rearranges
from graphtool.program.program import Program
from graphtool.usercode.frames import FrameMaker
from tests.helpers.support import exported, f32, nodes, parsed, traced


def before(x):
    return jnp.tanh(x)


def after(x):
    return jnp.sin(x)


def sums(x):
    return jnp.cumsum(x, 0)


def maxima(x):
    return lax.cummax(x, 0)


def noise(x):
    return jax.random.uniform(jax.random.key(x[0, 0].astype(int), impl="rbg"), x.shape)


def ordered(x):
    return jnp.sort(x)


def best(x):
    return lax.top_k(x, 4)[0]


def scattered(x):
    return jnp.zeros_like(x).at[jnp.argmax(x, 0)].add(x[:64])


def total(x):
    return x.sum()


def line_of(function):
    return inspect.getsourcelines(function)[1] + 1


def places(module):
    """Of each op that computes."""
    graph = Program(module).graph
    ops = [op for op in graph.ops if op.node and op.kind != "constant" and not only_rearranges(op.node)]
    lines = [op.instance.site.line for op in ops]
    return [
        (op.node.op, graph.module_name(op.instance), line and line.line) for op, line in zip(ops, lines, strict=True)
    ]


@pytest.mark.parametrize("middle", [sums, maxima, noise, ordered, best, scattered, total])
def test_every_op_between_two_functions_is_of_the_one_between_them(middle):
    found = places(traced(lambda x: after(middle(before(x))), f32(512, 64), stage="optimized"))
    between = {(module, line) for op, module, line in found if op not in ("tanh", "sine")}
    assert between == {(middle.__name__, line_of(middle))}


def test_two_rewritten_ops_side_by_side():
    def both(x):
        x = before(x)
        return sums(x) * maxima(x)

    found = places(traced(both, f32(512, 8), stage="optimized"))
    assert {module for op, module, _ in found if op == "add"} == {"sums"}
    assert {module for op, module, _ in found if op == "maximum"} == {"maxima"}


def test_in_a_loop_and_in_a_derivative():
    def loss(x):
        return lax.scan(lambda x, _: (after(sums(before(x))), None), x, length=3)[0].sum()

    graph = Program(traced(jax.grad(loss), f32(512, 8), stage="optimized")).graph
    windows = [op for op in graph.ops if op.node and op.node.op == "reduce-window" and op.region.parent.parent]
    assert {(graph.module_name(op.instance), op.phase) for op in windows} == {("sums", "forward"), ("sums", "backward")}


def test_a_dump_has_nothing_to_match_so_the_ops_are_of_neither_neighbour():
    def scoped(x):
        x = sums(jax.named_scope("before")(before)(x))
        return jax.named_scope("after")(after)(x)

    found = places(parsed(exported(scoped, f32(512, 8), stage="optimized", keep_native=True).native))
    between = {(module, line) for op, module, line in found if op in ("reduce-window", "add")}
    assert between and between <= {("", None), ("cumsum", line_of(sums))}


def text(*ops):
    def written(op):
        op, _, line = op.partition(" @")
        return op + (f', metadata={{op_name="f/op{line}" source_file="m.py" source_line={line}}}' if line else "")

    return (
        "HloModule m\nENTRY main {\n a = f32[4,4] parameter(0)\n b = f32[4,4] parameter(1)\n"
        + "\n".join(map(written, ops))
        + "\n}"
    )


def dot(name, left, right, line=""):
    return f"{name} = f32[4,4] dot({left}, {right}), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}{line}"


def lines_after_matching(compiled, lowered):
    modules = [parse_as_written(text(*each), FrameMaker(is_dump=True)) for each in (compiled, lowered)]
    return [
        node.origin.stack[0].line if node.origin.stack else None
        for node in with_origins_of_rewrites(*modules).main.nodes
    ]


def test_products_in_a_chain_are_told_apart_by_what_they_read():
    end = "ROOT r = f32[4,4] sine(y) @3"
    lowered = [dot("x", "a", "a", " @1"), dot("y", "x", "b", " @2"), end]
    assert lines_after_matching([dot("x", "a", "a"), dot("y", "x", "b"), end], lowered) == [1, 2, 3]


def test_one_of_two_ops_of_a_line_has_kept_its_record():
    kept, end = dot("x", "a", "a", " @1"), "ROOT r = f32[4,4] add(x, y) @3"
    assert lines_after_matching([kept, dot("y", "b", "b"), end], [kept, dot("y", "b", "b", " @1"), end]) == [1, 1, 3]


def test_an_op_that_fits_two_lines_gets_neither():
    end = "ROOT r = f32[4,4] add(x, y) @3"
    lowered = [dot("x", "a", "b", " @1"), dot("y", "b", "a", " @2"), end]
    assert lines_after_matching([dot("x", "a", "b"), dot("y", "b", "a"), end], lowered) == [None, None, 3]


def test_an_array_that_no_recorded_op_computed_has_no_line():
    program = Program(parsed(text("t = f32[4,4] tanh(a) @1", dot("d", "t", "b"), "ROOT c = f32[4,4] copy(t)")))
    authors = {op.node.op: author_of(op.instance).site.line for op in program.graph.ops if op.node}
    assert authors["dot"] is None
    assert authors["copy"].line == 1


def test_records_that_are_taken_away_come_back_or_stay_away():
    def loss(weights, x):
        for up, down in weights:
            hidden = jnp.tanh(x @ up)
            x = x + hidden @ down
            x = x / jnp.max(x, -1, keepdims=True)
        return x.sum()

    lowered = jax.jit(jax.grad(loss)).lower([(f32(8, 16), f32(16, 8))] * 2, f32(4, 8))
    frames = FrameMaker()
    source, whole = (parse_as_written(each, frames) for each in (hlo_text(lowered), lowered.compile().as_text()))
    restored = 0
    for seed in range(10):
        chance = random.Random(seed)
        taken = {each.name for each in nodes(whole) if each.op in ("dot", "reduce") and chance.random() < 0.6}
        bare = whole.with_nodes(lambda node: node.with_origin(NO_ORIGIN) if node.name in taken else node)  # noqa: B023
        for true, found in zip(nodes(whole), nodes(with_origins_of_rewrites(bare, source)), strict=True):
            if true.name in taken and true.origin.stack and found.origin.stack:
                assert (found.origin.stack[0], found.origin.phase) == (true.origin.stack[0], true.origin.phase)
                restored += 1
    assert restored > 40
