"""`passes` and `--pass`, held against the files that XLA dumps and its own parser."""

import json
import os
import re
import runpy
import shutil
import tempfile
from itertools import pairwise
from pathlib import Path

import jax
import pytest

import graphtool
from graphtool.api import module_of
from graphtool.compare.passes.lineage import Lineage
from graphtool.compare.passes.state import PassState
from graphtool.errors import GraphtoolError
from graphtool.exporters import private
from graphtool.exporters.files.pass_runs import read_pass_dump
from graphtool.exporters.hlo.inventory import Inventory
from graphtool.usercode.frames import FrameMaker
from tests.helpers.commands import git, refused, run

MODEL = """import jax, jax.numpy as jnp, numpy as np
TABLE = np.arange(16, dtype="float32") + float(jnp.ones(()) * 2)
def f(x):
    quarter = x / 4.0
    low = jnp.where(x > 0, x, TABLE)
    high = jnp.where(x > 1, jnp.tanh(quarter), x)
    return low * high
def layers(x):
    for layer in range(3):
        with jax.named_scope(f"layer{layer}"):
            x = jax.nn.softmax(jnp.sin(x) @ x.T) @ x
    return x
"""
F = ["model:f", "-s", "f32[8,16]"]
X = jax.ShapeDtypeStruct((8, 16), "float32")


@pytest.fixture(scope="module")
def dumps(tmp_path_factory):
    root = tmp_path_factory.mktemp("passes")
    (root / "model.py").write_text(MODEL)
    model = runpy.run_path(str(root / "model.py"))
    for name, function, pattern in (("all", "f", ".*"), ("some", "f", "algsimp"), ("layers", "layers", ".*")):
        flags = {"xla_dump_to": str(root / name), "xla_dump_hlo_pass_re": pattern}
        jax.jit(model[function]).lower(X).compile(compiler_options=flags)
    return root


@pytest.fixture
def model(folder, monkeypatch):
    """Nothing may be left among the temporary files."""
    (folder / "model.py").write_text(MODEL)
    (folder / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder / "tmp"))
    yield
    assert os.listdir(folder / "tmp") == []


def as_json(*arguments, **options):
    return json.loads(run(*arguments, "-f", "json", **options).stdout)


def story(*arguments):
    return [(each["pass"], each["event"], each["op"]) for each in as_json("passes", *arguments)["history"]]


def names_in(path):
    module = private.hlo_from_text(path.read_text())
    return {each.name for computation in module.computations() for each in computation.instructions()}


def test_the_counts_are_those_of_xlas_parser(dumps):
    files = [path for path in sorted((dumps / "layers").iterdir()) if re.search(r"after_.*\.before_", path.name)]
    expected = []
    for (_, old), (path, new) in pairwise((path, names_in(path)) for path in files):
        if old != new and "copy-insertion" not in path.name:
            expected.append((re.search(r"\.after_([^.]+)\.before", path.name)[1], len(new - old), len(old - new)))
    listed = as_json("passes", dumps / "layers")["passes"]
    found = [(each["name"].partition(".")[0], each["added"], each["removed"]) for each in listed]
    assert len(expected) > 3
    assert [each for each in found if any(each[1:]) and each[0] != "copy-insertion"] == expected


def test_a_function_has_the_passes_of_its_dump(dumps, model):
    assert as_json("passes", *F) == as_json("passes", dumps / "all")


def test_a_dump_of_one_pass_credits_no_other(dumps):
    names = {each["name"].partition(".")[0] for each in as_json("passes", dumps / "some")["passes"]}
    assert "algsimp" in names and all(name in ("algsimp", "end") or name.startswith("before-") for name in names)


def test_the_story_of_a_line(dumps):
    told = story(dumps / "all", "--focus", "model.py:4")
    wanted = [("algsimp", "removed", "divide"), ("algsimp", "added", "multiply"), ("fusion", "fused", "multiply")]
    assert [each for each in told if each[2] in ("divide", "multiply")] == wanted
    assert "tanh" not in [op for _, _, op in told]


@pytest.mark.parametrize("line", [5, 6])
def test_each_call_of_a_shared_function_has_its_own_story(dumps, line):
    left = as_json("passes", dumps / "all", "--focus", f"model.py:{line}")["left"]
    assert [each["op"] for each in left].count("select") == 1


def test_an_op_has_one_story_by_any_of_its_names(dumps):
    first, last = (next((dumps / "all").glob(f"*{each}_optimizations.txt")).read_text() for each in ("before", "after"))
    own = [re.search(r"%(\S+) = \S+ tanh\(", text)[1] for text in (first, last)]
    stories = [story(dumps / "all", "--focus", name) for name in (*own, "tanh")]
    assert own[0] != own[1] and stories[0] == stories[1] == stories[2]
    assert stories[0][-1] == ("fusion", "fused", "tanh")


def test_our_name_for_an_op_that_does_not_last(model):
    assert story(*F, "--focus", "divide")[:2] == [("algsimp", "removed", "divide"), ("algsimp", "added", "multiply")]


def test_fused_ops_are_followed_with_no_help_from_their_metadata(dumps):
    dump = read_pass_dump(str(dumps / "layers"), "", 10**9)
    fusing = [run for run in dump.runs() if " fusion(" in dump.text(run.after)]
    followed = 0
    for each in fusing:
        texts = [dump.text(side) for side in (each.before, each.after)]
        old, new = (PassState(Inventory(text), FrameMaker()) for text in texts)
        bare = Lineage(*(PassState(Inventory(re.sub(r", metadata=\{.*?\}", "", text)), FrameMaker()) for text in texts))
        for name in bare.fresh:
            now = new.instructions[name]
            if new.fusion_of(name) and now.metadata and not new.is_plumbing(now) and now.op != "bitcast":
                was = old.instructions[bare.renamed[name]]
                assert (was.op, was.metadata) == (now.op, now.metadata)
                followed += 1
    assert followed > 20


def test_the_module_at_a_pass_is_xlas_with_lines_names_and_constants(dumps, model):
    run("export", *F, "--pass", "algsimp", "-o", "at.graph", "-o", "at.hlo")
    text = Path("at.graph").read_text()
    assert "input x:" in text and "[2, 3, 4" in text and "divide" not in text
    assert "<layers>" not in Path("at.hlo").read_text()
    dumped = min((dumps / "all").glob("*.after_algsimp.*"))
    assert graphtool.diff("at.graph", dumped).same
    assert graphtool.diff(graphtool.load(dumps / "all", pass_="algsimp"), dumped).same


def test_diff_says_what_a_pass_did(dumps, model):
    assert "divide → multiply  at model.py:4" in run("diff", *F, "--pass", "algsimp", status=1).stdout
    assert "divide → multiply" in run("diff", dumps / "all", "--pass", "simplification", status=1).stdout
    run("diff", dumps / "all", dumps / "some", "--pass", "algsimp")


def test_the_python_api(model):
    def traced(name):
        return module_of(graphtool.trace(lambda x: x / 4.0, X, pass_=name))

    assert "multiply" in [node.op for node in traced("algsimp").main.nodes]
    # It ran, but changed nothing.
    assert "divide" in [node.op for node in traced("call-inliner").main.nodes]
    with pytest.raises(GraphtoolError, match="Did you mean algsimp"):
        traced("algsip")


@pytest.mark.slow
def test_a_configured_pass_and_an_earlier_revision(model):
    config = '[targets.t]\ntarget = "model:f"\nshape = "f32[8,16]"\npass = "algsimp"\noutputs = ["t.hlo"]'
    Path("graphtool.toml").write_text(config)
    run("check", "--update")
    assert " divide(" not in Path("t.hlo").read_text() and " fusion(" not in Path("t.hlo").read_text()
    git("init"), git("add", "model.py"), git("commit", "-m", "first")
    Path("model.py").write_text(MODEL.replace("x / 4.0", "x * 0.25"))
    run("diff", "t", "--base", "HEAD")


@pytest.mark.slow
def test_the_users_flags_hold_but_for_those_that_dump(model):
    flags = (
        "--xla_dump_to=theirs --xla_dump_hlo_as_proto --xla_dump_hlo_module_re=other --xla_disable_hlo_passes=algsimp"
    )
    names = [each["name"] for each in as_json("passes", *F, XLA_FLAGS=flags)["passes"]]
    assert "fusion" in names and "algsimp" not in names


def test_refusals(dumps, model):
    file = shutil.copy(next((dumps / "all").glob("*before_optimizations.txt")), ".")
    assert "--xla_dump_hlo_pass_re" in refused("passes", ".")
    compiled = next((dumps / "all").glob("*after_optimizations.txt"))
    assert "no record of XLA's passes" in refused("stats", compiled, "--pass", "algsimp")
    assert "leaves out its large constants" in refused("stats", file, "--pass", "algsimp")
    assert "the stage is hlo" in refused("export", *F, "--pass", "algsimp", "--stage", "hlo")
    assert "--pass does not apply" in refused("bench", *F, "--pass", "algsimp")
    assert "--pass NAME" in refused("diff", *F)
    assert "nearest lines with ops: " in refused("passes", dumps / "all", "--focus", "model.py:2")
    assert "no op is named tahn" in refused("passes", dumps / "all", "--focus", "tahn")
    assert "model has no 'g'" in refused("passes", "model:g")
