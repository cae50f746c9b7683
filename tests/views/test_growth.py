"""Graphs whose shape could make the work, or the stack, grow faster than their text."""

import random
import sys

import pytest

import graphtool
from graphtool.ir.calls import inlined_sizes
from graphtool.limits import MAX_NESTING
from graphtool.program.program import Program
from graphtool.renderers.page.page import to_page
from graphtool.renderers.picture.style import Style
from graphtool.views.browsing import build_tree
from graphtool.views.groups import Group
from graphtool.views.model import ViewOptions
from tests.helpers.commands import run
from tests.helpers.support import parsed, viewed
from tests.programs.hlo_texts import chain_of_calls, nested_control


def flow_of(module):
    return Program(module).graph


@pytest.mark.slow
def test_calls_that_multiply_stay_closed_and_the_picture_says_so():
    module = parsed(chain_of_calls(14, 2))
    ops = flow_of(module).ops
    assert len(ops) < 10_000
    assert sum(op.count for op in ops) == inlined_sizes(module)[module.entry]
    said = f"too many calls to inline: {sum(op.label == 'call' for op in ops)} stay closed"
    assert said in " ".join(viewed(module).caption)
    assert said in to_page(module, ViewOptions(), Style())


def test_calls_within_the_budget_are_all_opened():
    module = parsed(chain_of_calls(10, 2))
    assert sum(op.label == "negate" for op in flow_of(module).ops) == 2**10
    assert "closed" not in " ".join(viewed(module).caption)


def test_a_first_call_is_opened_after_the_budget_is_spent():
    last = "last { a = f32[] parameter(0)\n" + "".join(f"s{i} = f32[] sine(a)\n" for i in range(9)) + "}\n"
    entry = "ENTRY e { x = f32[] parameter(0)\n y = f32[] call(x), to_apply=c40\n z = f32[] call(y), to_apply=last }"
    assert sum(op.label == "sine" for op in flow_of(parsed(chain_of_calls(40, 2) + last + entry)).ops) == 9


def test_a_crowd_of_unlike_ops_makes_a_shallow_page():
    targets = random.Random(0).choices(range(1000), k=1000)
    lines = "".join(f'v{i} = f32[] custom-call(x), custom_call_target="t{each}"\n' for i, each in enumerate(targets))
    tree = build_tree(Program(parsed(f"e {{ x = f32[] parameter(0)\n{lines} }}")), ViewOptions())

    def depth(item):
        return 1 + max(map(depth, tree.parts[item])) if isinstance(item, Group) else 0

    assert depth(tree.root) <= 5


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["call", "while", "conditional"])
def test_every_command_takes_nesting_up_to_the_limit(tmp_path, kind):
    for op in ("sine", "abs"):
        (tmp_path / f"{op}.hlo").write_text(nested_control(kind, MAX_NESTING - 1, op))
    outputs = [word for suffix in ("graph", "json", "dot", "mmd", "svg", "html") for word in ("-o", f"out.{suffix}")]
    run("export", "abs.hlo", *outputs, cwd=tmp_path)
    assert "abs" in run("diff", "sine.hlo", "out.graph", "-o", "-", "-o", "diff.dot", cwd=tmp_path, status=1).stdout
    assert "abs" in run("stats", "out.json", "--format", "json", cwd=tmp_path).stdout
    assert "abs" in run("explore", "abs.hlo", stdin="list op_type abs\n", cwd=tmp_path).stdout


def test_the_python_api_takes_nesting_up_to_the_limit_and_leaves_the_stack_as_it_was(tmp_path):
    for op in ("sine", "abs"):
        (tmp_path / f"{op}.hlo").write_text(nested_control("conditional", MAX_NESTING - 1, op))
    before = sys.getrecursionlimit()
    assert "abs" in graphtool.diff(tmp_path / "sine.hlo", tmp_path / "abs.hlo").render("markdown")
    assert graphtool.load(tmp_path / "abs.hlo").render("dot").startswith("digraph")
    assert sys.getrecursionlimit() == before
