"""What a Python object in a graph holds is compared, and never shown."""

import shutil
from pathlib import Path

import jax
import pytest

import graphtool
from tests.helpers.commands import run
from tests.helpers.support import ROOT, STAGES, f32, write
from tests.programs.secretive import TOKEN, scored, scored_with

SAVED = ROOT / "tests/saved/callbacks"
SAVED_WITH = "0.10.2"


@pytest.mark.parametrize("stage", STAGES[:3])
def test_no_format_has_the_string(stage):
    graph = graphtool.trace(scored, f32(2), stage=stage)
    for form in ("text", "json", "native", "summary", "dot", "mermaid", "html"):
        assert TOKEN not in graph.render(form), form


@pytest.mark.parametrize("stage", STAGES[:2])
def test_another_string_is_a_change_that_shows_neither(stage):
    old, same, new = (graphtool.trace(scored_with(key), f32(2), stage=stage) for key in (TOKEN, TOKEN, "swordfish-key"))
    assert graphtool.diff(old, same).same
    report = graphtool.diff(old, new)
    assert "callback changed" in report.render()
    for form in ("text", "markdown", "json", "dot", "html"):
        assert TOKEN not in report.render(form)
        assert "swordfish" not in report.render(form)


def test_a_librarys_policy_stays_readable():
    policy = jax.checkpoint_policies.save_only_these_names("scores")
    assert '"scores"' in str(graphtool.trace(jax.checkpoint(lambda x: x * 2, policy=policy), f32(2)))


@pytest.mark.parametrize("name", ["v1.graph", "v2.graph", "v2.json", "v3.graph", "v3.json"])
def test_a_stored_graph_equals_unchanged_code_and_no_other(name):
    stored = SAVED / name
    assert graphtool.diff(stored, graphtool.trace(scored, f32(2))).same
    report = graphtool.diff(stored, graphtool.trace(scored_with("swordfish-key"), f32(2)))
    assert not report.same
    assert TOKEN not in report.render("json") + report.render("html")


@pytest.mark.parametrize("suffix", ["graph", "json", "jaxpr"])
def test_update_takes_the_string_out_of_an_old_snapshot(folder, suffix):
    if suffix == "jaxpr" and jax.__version__ != SAVED_WITH:
        pytest.skip("JAX's own text differs between its versions")
    snapshot = Path(shutil.copy(SAVED / f"v2.{suffix}", f"scored.{suffix}"))
    shutil.copy(ROOT / "tests/programs/secretive.py", ".")
    config = f'[targets.t]\ntarget = "secretive:scored"\nshape = ["f32[2]"]\noutputs = ["{snapshot}"]\n'
    write("graphtool.toml", config, header="")
    assert "--update writes it again" in run("check").stdout
    assert TOKEN in snapshot.read_text()
    run("check", "--update")
    assert TOKEN not in snapshot.read_text()
    assert run("check").stdout == "1 output up to date.\n"
