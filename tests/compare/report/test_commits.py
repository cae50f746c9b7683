"""A commit's report says what was done, from a snapshot of the code before it."""

import functools
import json

import pytest

from graphtool.analyses.stats import Stats
from graphtool.commands.diffing import render_diff
from graphtool.commands.options.settings import RenderOptions
from graphtool.compare.report.revision import revision_of
from graphtool.compare.report.summary import DiffReport
from graphtool.compare.verdict import compare
from graphtool.exporters.op_names import read_op_name
from graphtool.renderers.reports.comparison import report_json, report_text
from graphtool.renderers.text import render_text
from tests.helpers.committing import entries, traced_model
from tests.helpers.figures import figure
from tests.helpers.support import nodes, parsed, text_of
from tests.programs.commits.edits import COMMITS

QUICK = ["nnx activation", "linen deeper", "plain remat"]
LOWERED = [
    ("linen activation", "stablehlo"),
    ("linen remat", "stablehlo"),
    ("plain deeper", "stablehlo"),
    ("linen kernel", "hlo"),
    ("linen deeper", "hlo"),
    ("equinox decay", "hlo"),
]
CASES = [(name, "jaxpr") for name, commit in COMMITS.items() if commit.model != "torch"] + LOWERED


@functools.cache
def snapshot(model, stage):
    return parsed(render_text(traced_model(model, stage=stage)))


@functools.cache
def report_of(name, stage="jaxpr"):
    commit = COMMITS[name]
    return DiffReport(compare(snapshot(commit.model, stage), traced_model(commit.model, commit.edits, stage)))


@pytest.mark.parametrize(
    "name, stage",
    [pytest.param(*case, marks=() if case[0] in QUICK and case[1] == "jaxpr" else pytest.mark.slow) for case in CASES],
)
def test_the_report_says_what_was_done(name, stage):
    COMMITS[name].check(entries(report_of(name, stage).comparison))


def test_a_new_layer_counts_all_that_follows_from_it():
    explained = report_of("linen deeper")
    report = json.loads(report_json(explained))
    (entry,) = report["entries"]
    old, new = Stats(explained.comparison.old), Stats(explained.comparison.new)
    arrays, weights = 2 * 6, 2 * (2 * (3 * 3 * 12 * 12 + 12) + 2 * 12)
    assert entry["places"] == ["Residual_3", "Residual_4"]
    assert entry["weights"] == weights == report["cost"]["new"]["weights"] - report["cost"]["old"]["weights"]
    assert entry["flops"] == new.flops - old.flops
    assert entry["counts"]["inputs"] == entry["counts"]["outputs"] == 2 * arrays
    # Only the jit around it all has other operands.
    assert [len(report[kind]) for kind in ("removed", "changed", "rewired")] == [0, 1, 0]


def test_all_lists_the_ops():
    explained = report_of("nnx activation")
    listed = [line for line in report_text(explained, in_full=True).splitlines() if line[:2] in ("+ ", "- ")]
    assert len(listed) == len(explained.comparison.changes) > 50


def test_a_removed_op_never_has_its_callers_line():
    removed = json.loads(report_json(report_of("nnx activation")))["removed"]
    assert removed
    assert not [each for each in removed if each["source"]]


def marked_boxes(explained):
    view = figure(explained.comparison.new, revision=revision_of(explained))
    return [(box.mark, text_of(box)) for box in view.boxes() if box.mark], len(view.parts)


def test_the_figure_opens_what_changed_and_nothing_else():
    (stack, step), panels = marked_boxes(report_of("nnx activation"))
    assert panels == 2
    assert stack[0] == step[0] == "changed"
    assert stack[1].startswith("layers.0…2")
    assert step[1] == "SiLU | ~ gelu → silu"
    assert "holds a change" in render_diff(report_of("nnx activation"), ["svg"], RenderOptions())["svg"].decode()


def test_new_layers_stay_apart_from_the_old_ones():
    marked, _ = marked_boxes(report_of("linen deeper"))
    assert {mark for mark, _ in marked} == {"added"}
    assert "Residual_3…4" in marked[0][1]


@pytest.mark.slow
def test_what_was_removed_is_drawn_where_it_was():
    assert marked_boxes(report_of("equinox shallower")) == ([("removed", "− Gated")], 1)


@pytest.mark.slow
def test_products_are_followed_into_fusions():
    explained = DiffReport(compare(snapshot("equinox", "hlo"), traced_model("equinox", stage="optimized")))
    dots = [Stats(side).ops["dot"] for side in (explained.comparison.old, explained.comparison.new)]
    removed = [each for each in explained.comparison.changes if each.kind == "removed" and each.op == "dot"]
    assert len(removed) == dots[0] - dots[1] < dots[0]


@pytest.mark.parametrize("stage", ["jaxpr", pytest.param("stablehlo", marks=pytest.mark.slow)])
def test_a_module_that_inherits_its_call_from_a_private_class_is_a_layer(stage):
    convolutions = [node for node in nodes(snapshot("linen", stage)) if "conv" in node.op and "convert" not in node.op]
    assert {node.origin.layers[-1].kind for node in convolutions} == {"Conv"}


def test_a_call_has_the_phase_that_its_name_is_wrapped_in():
    assert read_op_name("jit(step)/transpose(jvp(jit(_take)))") == ((), "backward")


@pytest.mark.slow
def test_a_checkpoint_that_renames_a_module_says_so():
    assert "~ renamed Residual_0 … Residual_2 → CheckpointResidual_0…2" in entries(report_of("linen remat").comparison)
