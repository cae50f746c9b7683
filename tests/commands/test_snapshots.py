"""A snapshot in format version 1 lacks facts that a trace now has, and passes all the same until the code changes."""

from pathlib import Path

import jax
import pytest

import graphtool
from graphtool import api
from graphtool.commands.options.settings import RenderOptions
from graphtool.commands.snapshots import judge
from graphtool.compare.modules import compare
from graphtool.exporters.export import Export
from graphtool.renderers.text import render_text
from tests.helpers.commands import run
from tests.helpers.flax import nnx
from tests.helpers.support import STAGES, f32, parsed, traced, write

# Once it donates, XLA copies one of the two.
SWAP = "lambda a, b: (b @ a, a)"


def as_version_1(module):
    return render_text(module._replace(version=1))


@pytest.mark.slow
@pytest.mark.parametrize("stage", STAGES[1:])
def test_check_passes_a_snapshot_that_lost_a_donation(folder, stage):
    pytest.importorskip("flax")
    source = f"from flax import nnx\nstep = nnx.jit({SWAP}, donate_argnums=(0, 1))"
    settings = f'target = "model:step"\nshape = ["f32[4,4]", "f32[4,4]"]\nstage = "{stage}"\noutputs = ["step.graph"]'
    write("model.py", source)
    write("graphtool.toml", settings, header="[targets.step]\n")
    undonated = traced(nnx.jit(eval(SWAP)), f32(4, 4), f32(4, 4), stage=stage)
    Path("step.graph").write_text(as_version_1(undonated))
    run("check")
    Path("step.graph").write_text(render_text(undonated))
    run("check", status=1)


def test_the_python_api_passes_one_too_until_the_code_changes(folder):
    def problem(function):
        graph = graphtool.trace(nnx.jit(function, donate_argnums=(0, 1)), f32(4, 4), f32(4, 4), stage="optimized")
        export = Export(api.module_of(graph))
        return judge("step.graph", "text", export, RenderOptions(), (), lambda: api.undonated(graph)).problem

    Path("step.graph").write_text(as_version_1(traced(nnx.jit(eval(SWAP)), f32(4, 4), f32(4, 4), stage="optimized")))
    assert (problem(eval(SWAP)), problem(lambda a, b: (a @ b, a))) == ("", "is stale")


def test_a_donation_that_version_1_did_record_still_counts():
    def step(a, b):
        return a + 1, b + 1

    old = traced(jax.jit(step, donate_argnums=0), f32(3), f32(3), stage="hlo")._replace(version=1)
    assert not compare(old, traced(nnx.jit(step, donate_argnums=1), f32(3), f32(3), stage="hlo")).same


@pytest.mark.parametrize(("order", "is_same"), [("1,0", True), ("0,1", False)])
def test_version_1_kept_the_devices_of_replica_groups_apart(order, is_same):
    stored = """# graphtool text 1
module m hlo
entry @main
  input p: f32[4]
  g = all-gather(p) -> f32[8] with {device_ids=`([2,2]T(1,0)) {'a'}`, replica_groups=`mesh['a'=2,'b'=2]`}
  output g
end
"""
    groups = f"mesh['a'=2,'b'=2], device_ids=([2,2]T({order})) {{'a'}}"
    dump = f"e {{ p = f32[4] parameter(0)\n ROOT g = f32[8] all-gather(p), replica_groups={groups} }}"
    assert compare(parsed(stored), parsed(dump)).same == is_same
