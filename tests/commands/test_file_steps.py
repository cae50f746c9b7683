"""A StableHLO file is compiled as the function that it came from would be."""

import json
from pathlib import Path

import jax
import jax.numpy as jnp
import pytest

import graphtool
from tests.helpers.commands import refused, run
from tests.helpers.support import f32

MESH = jax.make_mesh((2, 2), ("data", "model"), axis_types=(jax.sharding.AxisType.Auto,) * 2)
ARGUMENTS = f32(64, 128), f32(128, 64), f32(256, 64)


def mlp(up, down, x):
    return jnp.tanh(x @ up / 4.0) @ down


def sharded():
    specs = jax.P(None, "model"), jax.P("model"), jax.P("data")
    return jax.jit(mlp, in_shardings=tuple(jax.NamedSharding(MESH, each) for each in specs))


def peak_of(lowered):
    memory = lowered.compile().memory_analysis()
    outputs = memory.output_size_in_bytes - memory.alias_size_in_bytes
    return memory.argument_size_in_bytes + outputs + memory.temp_size_in_bytes


def as_json(*arguments, **options):
    return json.loads(run(*arguments, "-f", "json", **options).stdout)


@pytest.fixture
def plain(folder):
    lowered = jax.jit(mlp, donate_argnums=2).lower(*ARGUMENTS)
    Path("f.mlir").write_text(lowered.as_text())
    return lowered


def test_the_figures_are_xlas_and_no_line_is_made_up(plain):
    report = as_json("stats", "f.mlir", "--stage", "optimized")
    assert report["peak_bytes"] == report["xla"]["peak_bytes"] == peak_of(plain)
    assert {each["file"] for each in report["live_at_peak"]} == {None}


def test_a_serialised_export_on_a_mesh(folder):
    Path("f.bin").write_bytes(jax.export.export(sharded())(*ARGUMENTS).serialize())
    report = as_json("stats", "f.bin", "--stage", "optimized")
    assert report["peak_bytes"] == peak_of(sharded().lower(*ARGUMENTS))
    assert [(each["op"], each["axes"]) for each in report["collectives"]] == [("all-reduce", ["model"])]
    assert "lowered for 4 devices" in refused("stats", "f.bin", "--stage", "optimized", "--devices", 2)


@pytest.mark.slow
def test_shardings_from_before_shardy_with_no_count_of_devices(folder):
    Path("f.mlir").write_text("""
        func.func @main(%x: tensor<64x32xf32> {mhlo.sharding = "{devices=[1,4]<=[4]}"},
                        %w: tensor<32x16xf32> {mhlo.sharding = "{devices=[4,1]<=[4]}"}) -> tensor<64x16xf32> {
          %y = stablehlo.dot %x, %w : (tensor<64x32xf32>, tensor<32x16xf32>) -> tensor<64x16xf32>
          return %y : tensor<64x16xf32>
        }""")
    report = as_json("stats", "f.mlir", "--stage", "optimized")
    assert report["xla"]["input_bytes"] == 4 * (64 * 32 + 32 * 16) // 4
    assert [each["op"] for each in report["collectives"]] == ["all-reduce"]


@pytest.mark.slow
def test_passes_also_from_standard_input(plain):
    text = Path("f.mlir").read_text()
    assert "algsimp" in [each["name"] for each in as_json("passes", "-", stdin=text)["passes"]]
    assert "divide → multiply" in run("diff", "-", "--pass", "algsimp", stdin=text, status=1).stdout


@pytest.mark.slow
def test_in_python_and_in_the_configuration(plain):
    assert "divide" in str(graphtool.load("f.mlir", stage="hlo"))
    assert "divide" not in str(graphtool.load("f.mlir", pass_="algsimp"))
    configured = '[targets.t]\ntarget = "f.mlir"\nstage = "optimized"\nmax-peak-bytes = '
    Path("graphtool.toml").write_text(configured + str(peak_of(plain)))
    run("check")
    Path("graphtool.toml").write_text(configured + str(peak_of(plain) - 1))
    run("check", status=1)


@pytest.mark.slow
def test_the_shardings_are_propagated(folder):
    Path("f.mlir").write_text(sharded().lower(*ARGUMENTS).as_text(debug_info=True))
    drawn = run("export", "f.mlir", "--stage", "optimized", "--color-by", "sharding", "--all", "-f", "dot").stdout
    assert "256@data,128@model" in drawn


@pytest.mark.slow
def test_programs_that_cannot_be_compiled(plain):
    symbolic = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, 64"), "float32")
    unknown = jax.jit(jax.ffi.ffi_call("not_registered", f32(3))).lower(f32(3))
    cases = {
        "symbolic size": jax.export.export(jax.jit(jnp.sin))(symbolic).serialize(),
        "several platforms": jax.export.export(jax.jit(jnp.sin), platforms=["cpu", "cuda"])(f32(3)).serialize(),
        "XLA cannot compile bad for cpu": unknown.as_text().encode(),
        "saved graph": run("export", "f.mlir").stdout.encode(),
    }
    for words, content in cases.items():
        Path("bad").write_bytes(content)
        assert words in refused("stats", "bad", "--stage", "optimized")
    assert "earlier stage" in refused("stats", "f.mlir", "--stage", "jaxpr")
    assert "needs a real tpu" in refused("stats", "f.mlir", "--stage", "optimized", "--platform", "tpu")


def test_an_option_that_would_do_nothing(plain):
    assert "add --stage optimized" in refused("stats", "f.mlir", "--devices", 2)
    assert "applies to a Python target" in refused("stats", "f.mlir", "--profile")
