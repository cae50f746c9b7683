"""What `--chip` does before and after a compiler runs. A stand-in answers for the TPU's."""

import importlib.util
import json
from pathlib import Path

import jax
import jax.numpy as jnp
import pytest
from jax import lax

from graphtool.analyses.time.bound import TimeBound
from graphtool.errors import GraphtoolError
from graphtool.exporters.chips import compilers
from graphtool.exporters.chips.catalogue import GPUS, requested
from graphtool.exporters.chips.gpu_config import config_of
from graphtool.exporters.chips.refusal import too_large
from graphtool.ir.report import Chip, ModuleReport
from graphtool.program.program import Program
from tests.helpers.commands import refused, run
from tests.helpers.support import f32, traced, write

TARGET = ["model:f", "-s", "f32[8]"]


@pytest.mark.parametrize(
    ("text", "platform", "size", "devices"),
    [
        ("v5e:2x4", "tpu", (2, 4), 8),
        ("V6E", "tpu", (1, 1), 1),
        ("v4:2x2x2", "tpu", (2, 2, 2), 8),
        ("v3:2x2", "tpu", (2, 2), 8),
        ("h100", "cuda", (1, 1), 1),
        ("h100:4", "cuda", (1, 4), 4),
        ("b200:32", "cuda", (4, 8), 32),
        ("a100:2x4", "cuda", (2, 4), 8),
        ("a:b/Config.pbtxt", "cuda", (1, 1), 1),
        ("Config.pbtxt:2", "cuda", (1, 2), 2),
    ],
)
def test_names(text, platform, size, devices):
    request = requested(text)
    assert (request.platform, request.size, request.devices) == (platform, size, devices)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--chip", "h10"], "h100"),
        (["--chip", "abacus"], "v5e"),
        (["--chip", "v5e:8"], "v5e:2x4"),
        (["--chip", "v5p:2x4"], "v5p:2x2x2"),
        (["--chip", "h100:0"], "h100:8"),
        (["--chip", "h100:99999x99999"], "cannot have the size"),
        (["--chip", "h100:8", "--devices", 4], "means --devices 8"),
        (["--chip", "v5e", "--platform", "cuda"], "means --platform tpu"),
    ],
)
def test_bad_names(options, words):
    assert words in refused("stats", *TARGET, *options)


@pytest.mark.parametrize(("chip", "extra"), [("v5e:2x4", "tpu"), ("h100", "cuda")])
def test_a_missing_compiler_gets_the_command_that_installs_it(chip, extra, monkeypatch):
    monkeypatch.setitem(compilers._PACKAGES, extra, ("no_such_compiler",))
    assert f'pip install "jax-graphtool[{extra}]"' in refused("stats", *TARGET, "--chip", chip)


def test_every_worker_forbids_libtpu_the_network(folder):
    write(
        "model.py",
        "import os\nprint(*map(os.getenv, ['TPU_SKIP_MDS_QUERY', 'ENABLE_RUNTIME_UPTIME_TELEMETRY']))\nf = jnp.sin",
    )
    assert run("export", *TARGET, ENABLE_RUNTIME_UPTIME_TELEMETRY="1").stderr.startswith("1 0\n")


RECORDING = """
import json, os, types
from jax.experimental import topologies

def described(*arguments, **options):
    variables = {key: value for key, value in os.environ.items() if "TPU" in key or key == "JAX_PLATFORMS"}
    json.dump([arguments, options, variables], open("asked.json", "w"))
    return types.SimpleNamespace(devices=jax.devices("cpu")[:1] * 8)

topologies.get_topology_desc = described
assert jax.device_count() == len(jax.local_devices()) == len(jax.devices("tpu")) == 8
f = jnp.sin
"""


@pytest.mark.skipif(importlib.util.find_spec("libtpu"), reason="the real compiler is tested instead")
@pytest.mark.parametrize(
    ("chip", "options"),
    [
        ("v5e:2x4", {}),
        ("v5e:1x1", {"chips_per_host_bounds": [1, 1, 1]}),
        ("v5p:2x2x2", {"chip_config_name": "megacore"}),
    ],
)
def test_what_libtpu_is_told(chip, options, folder, monkeypatch):
    monkeypatch.setitem(compilers._PACKAGES, "tpu", ("json",))
    write("model.py", RECORDING)
    run("export", *TARGET, "--chip", chip, "--stage", "jaxpr")
    arguments, given, variables = json.loads(Path("asked.json").read_text())
    assert (arguments, given) == ([chip, "tpu"], options)
    assert variables.keys() >= {"TPU_ACCELERATOR_TYPE", "TPU_WORKER_HOSTNAMES", "TPU_WORKER_ID", "TPU_LOG_DIR"}
    assert (variables["TPU_SKIP_MDS_QUERY"], variables["JAX_PLATFORMS"]) == ("1", "cpu")


@pytest.mark.parametrize("name", GPUS)
def test_a_configuration_is_read_as_it_was_written(name, folder):
    text, chip = config_of(name)
    Path("own.pbtxt").write_text(text + " field_of_a_later_xla { x: 1 }")
    read = config_of("own.pbtxt")[1]
    assert read._replace(bandwidth=0) == chip._replace(bandwidth=0)
    assert read.bandwidth == pytest.approx(chip.bandwidth)


@pytest.mark.parametrize("content", [b"", b"gpu_device_info {", b"\xff\xfe\x00", b'platform_name: "ROCM"', None])
def test_a_bad_configuration(content, folder):
    if content is not None:
        Path("bad.pbtxt").write_bytes(content)
    with pytest.raises(GraphtoolError, match=r"bad\.pbtxt"):
        config_of("bad.pbtxt")


REFUSAL = """RESOURCE_EXHAUSTED: XLA:TPU compile permanent error. Ran out of memory in memory space hbm. \
Used 20.50G of 15.75G hbm. Exceeded hbm capacity by 4.75G.

  Largest program allocations in hbm:
"""
ENTRY = """
  {}. Size: 4.00G
     Operator: op_name="jit(step)/jit(main)/jvp(block)/dot_general[x=1]" source_file="/a/b/model.py" source_line=12
     Shape: s32[8,1024]{{1,0:T(8,128)}}
     Unpadded size: 512.00M
     XLA label: fusion.1 = fusion(a, b)
     ==========================
"""


def test_a_refusal_is_a_few_lines():
    lines = too_large(REFUSAL + "".join(map(ENTRY.format, range(1, 21))), "v5e:2x4").message.splitlines()
    assert "does not fit on v5e:2x4: it needs 20.5 GiB of HBM on each device, which has 15.75 GiB" in lines[0]
    entry = "4 GiB  i32[8,1024]  (512 MiB without padding)  model.py:12  jvp(block)/dot_general"
    assert [line.strip() for line in lines[1:]] == [entry] * 5


def test_other_errors_of_a_compiler():
    assert too_large("INTERNAL: it broke", "h100") is None
    assert too_large("RESOURCE_EXHAUSTED: No room\n" + "more\n" * 99, "h100").message.endswith("h100: No room")


def least(function, *arguments):
    chip = Chip("", "cuda", bandwidth=1e6, cache=1000, flops={32: 1e9, 16: 4e9})
    program = Program(traced(function, *arguments)._replace(report=ModuleReport(chip=chip)))
    return program.overlay(TimeBound).total(program.main.usage)


def test_the_bound_on_time():
    x, flops, moved = f32(100, 100), 2e6, 3 * 40_000 - 2000
    assert least(jnp.matmul, x, x) == pytest.approx((flops / 1e9, moved / 1e6))
    assert least(jnp.matmul, *[jax.ShapeDtypeStruct(x.shape, "bfloat16")] * 2).multiplying == flops / 4e9
    assert least(lambda x: lax.fori_loop(0, 7, lambda _, c: c @ c, x), x).multiplying == pytest.approx(7 * flops / 1e9)
    assert least(jnp.sin, f32(100)) == (0, 0)


def test_what_may_not_run_takes_no_time():
    assert least(lambda p, x: lax.cond(p > 0, lambda: x @ x, lambda: x), f32(), f32(100, 100)) == (0, 0)
    assert least(lambda x: lax.while_loop(lambda c: c[0, 0] > 0, lambda c: c @ c, x), f32(100, 100)) == (0, 0)
