"""What `stats` says of collectives, of replicated arrays and of rematerialisations."""

import json

import jax
import jax.numpy as jnp
import pytest
from jax import P, lax

from graphtool.analyses.stats import Stats
from graphtool.renderers.reports.stats import stats_json, stats_text
from tests.helpers.support import STAGES, parsed, traced
from tests.programs import spread
from tests.programs.spread import line_of, on, placed


def report(function, *arguments, stage="optimized"):
    stats = Stats(traced(function, *arguments, stage=stage))
    data = json.loads(stats_json(stats))
    assert sum(each["bytes"] * each["times"] for each in data["collectives"]) == stats.collective_bytes
    return data, stats_text(stats, ".")


def test_each_part_of_a_merged_collective_has_its_own_line():
    data, text = report(spread.step, *spread.step_inputs())
    up, down = (line_of(spread.loss, name) for name in ('"up"', '"down"'))
    found = sorted((each["axes"], each["line"], each["module"], each["devices"]) for each in data["collectives"])
    assert found == [(["data"], up, "loss", 2), (["data"], down, "loss", 2), (["model"], down, "loss", 2)]
    assert "over model" in text


@pytest.mark.parametrize("stage", STAGES)
def test_the_axes_of_collectives_that_the_user_wrote(stage):
    def each_device(x):
        x = lax.ppermute(x, "model", [(0, 1), (1, 0)])
        x = lax.all_gather(x, "data", tiled=True)
        return lax.psum(x[:1], ("data", "model"))

    mapped = jax.shard_map(each_device, mesh=spread.mesh(), in_specs=P("data", "model"), out_specs=P())
    found = report(mapped, placed((8, 4), "data", "model"), stage=stage)[0]["collectives"]
    first = each_device.__code__.co_firstlineno
    assert sorted((each["line"] - first, each["axes"]) for each in found) == [
        (1, ["model"]),
        (2, ["data"]),
        (3, ["data", "model"]),
    ]


def test_a_collective_with_no_line_takes_its_readers():
    module = parsed("""HloModule m, num_partitions=4
        ENTRY e { a = f32[8] parameter(0)
        g = f32[16] all-gather(a), dimensions={0}, channel_id=1, replica_groups=[2,2]<=[4], use_global_device_ids=true
        ROOT s = f32[16] sine(g), metadata={op_name="jit(f)/block/sin" source_file="m.py" source_line=7} }""")
    (found,) = json.loads(stats_json(Stats(module)))["collectives"]
    assert [found[key] for key in ("line", "module", "axes", "devices")] == [7, "block", [], 2]


def test_each_part_of_a_merged_gather_takes_its_own_reader():
    module = parsed("""HloModule m
        ENTRY e { a = f32[8] parameter(0)\n b = f32[4] parameter(1)
        g = (f32[16], f32[8]) all-gather(a, b), dimensions={0}, metadata={source_file="m.py" source_line=7}
        x = f32[16] get-tuple-element(g), index=0\n y = f32[8] get-tuple-element(g), index=1
        c = f32[8] cosine(y), metadata={source_file="m.py" source_line=9}
        s = f32[16] sine(x), metadata={source_file="m.py" source_line=7}
        ROOT t = (f32[16], f32[8]) tuple(s, c) }""")
    found = json.loads(stats_json(Stats(module)))["collectives"]
    assert [(each["type"], each["line"]) for each in found] == [("f32[16]", 7), ("f32[8]", 9)]


def test_all_reduces_that_a_gpu_joins_end_to_end():
    module = parsed("""HloModule m
        add { x = f32[] parameter(0)\n y = f32[] parameter(1)\n ROOT z = f32[] add(x, y) }
        ENTRY e { a = f32[8] parameter(0)\n b = f32[4] parameter(1)
        s = f32[8] sine(a), metadata={source_file="m.py" source_line=7}
        c = f32[4] cosine(b), metadata={source_file="m.py" source_line=9}
        j = f32[12] concatenate(s, c), dimensions={0}
        r = ((f32[12]), f32[12]) all-reduce-start(j), to_apply=add, metadata={source_file="m.py" source_line=7}
        ROOT d = f32[12] all-reduce-done(r) }""")
    found = json.loads(stats_json(Stats(module)))["collectives"]
    assert [(each["bytes"], each["line"]) for each in found] == [(32, 7), (16, 9)]


@pytest.mark.parametrize("stage", STAGES)
def test_a_large_input_that_is_replicated(stage):
    def product(table, split, small, x):
        return x @ table @ split @ small

    shapes = placed((512, 1024)), placed((1024, 1024), "model"), placed((1024, 8)), placed((8, 512), "data")
    data, text = report(product, *shapes, stage=stage)
    (found,) = data["replicated"]
    assert [found[key] for key in ("name", "bytes", "copies", "axes")] == ["table", 2 << 20, 4, ["data", "model"]]
    assert found["line"] == product.__code__.co_firstlineno + 1
    assert "4 copies over data, model" in text


def test_a_large_value_that_every_device_makes():
    def outer(a, x):
        zeros = lax.with_sharding_constraint(jnp.zeros_like(x), on("data"))
        return zeros, a[:, None] * a[None, :]

    (found,) = report(outer, placed((1024,)), placed((2048, 512), "data"))[0]["replicated"]
    assert (found["type"], found["line"]) == ("f32[1024,1024]", line_of(outer, "return"))


def test_an_involuntary_rematerialisation(capfd):
    def turned(x):
        x = jnp.sin(x)
        x = lax.with_sharding_constraint(x, on("data", None, "model"))
        return lax.with_sharding_constraint(x, on(None, ("model", "data")))

    data, text = report(turned, placed((8, 8, 8), "data", None, "model"))
    assert "Involuntary full rematerialization" in capfd.readouterr().err
    (found,) = data["rematerialized"]
    assert (found["from"], found["to"]) == ("f32[8@data,8,8@model]", "f32[8,8@(model,data),8]")
    assert found["line"] == line_of(turned, '"data", None')
    assert "Involuntary full rematerialisation" in text
