"""The `summary` format, and the table of modules in `stats`."""

from pathlib import Path

import jax
import pytest
from jax.sharding import PartitionSpec

import graphtool
from tests.helpers.commands import run
from tests.helpers.flax import flax_models
from tests.helpers.support import f32, write
from tests.programs import modular
from tests.programs.modular import BATCH, abstract, apply, dense, dense_weights


def summary(function, *arguments, **options):
    text = graphtool.trace(function, *arguments, **options).render("summary")
    return [" ".join(line.split()) for line in text.splitlines() if line]


def test_repeats_are_folded():
    assert summary(apply, abstract(flax_models.Net, lambda block, x: block(x), 5), BATCH) == [
        "apply (jaxpr): 1,427 weights (5.57 KiB), 11.4 kFLOP",
        "module class result weights FLOPs",
        "Net Net f32[4,3] 1.43k 11.4 kFLOP",
        "blocks.0…4 ×5 Block f32[4,8] 280 2.24 kFLOP",
        "up Linear f32[4,16] 144 1.09 kFLOP",
        "down Linear f32[4,8] 136 1.06 kFLOP",
        "head Linear f32[4,3] 27 204 FLOP",
    ]


def test_a_layer_that_differs_stays_apart():
    layers = [dense_weights(8, 8)] * 3 + [dense_weights(8, 3)]
    assert [line.split(" dense")[0] for line in summary(modular.chain, layers, BATCH)[2:]] == ["0…2 ×3", "3"]


def test_a_loop_gives_its_trips():
    assert "layers in 3 trips Block f32[4,8] 840 6.72 kFLOP" in summary(apply, abstract(flax_models.Scanned), BATCH)


def test_collectives_come_last():
    mesh = jax.sharding.Mesh(jax.devices(), "data")
    total = jax.shard_map(
        lambda x: jax.lax.psum(x, "data"), mesh=mesh, in_specs=PartitionSpec("data"), out_specs=PartitionSpec()
    )
    assert summary(total, f32(8), stage="hlo")[1:] == ["collective result bytes times", "all-reduce f32[2] 8 B ×1"]


def test_a_name_cannot_reach_the_terminal():
    name = "a\x1b]0;b\n<i>"
    lines = summary(lambda p, x: dense(p[name], x), {name: dense_weights(8, 8)}, BATCH)
    assert len(lines) == 3
    assert lines[2].isprintable()


@pytest.mark.slow
def test_check_compares_the_text(folder):
    source = "def layer(w, x):\n    return x @ w\ndef f(w, x):\n    return layer(w, x)\n"
    settings = 'target = "model:f"\nshape = ["f32[8,3]", "f32[4,8]"]\nweights = ["w"]\noutputs = ["f.summary"]'
    write("model.py", source)
    write("graphtool.toml", settings, header="[targets.f]\n")
    run("check", "--update")
    assert "24 weights" in Path("f.summary").read_text()
    write("model.py", "# Moved down.\n" + source)
    run("check")
    write("model.py", source.replace("x @ w", "x @ w + 1"))
    assert "f.summary is stale" in run("check", status=1).stdout
