"""The real compilers, where their extras are installed. `make test-chips` runs these with no network."""

import importlib.util
import json
from pathlib import Path

import pytest

from graphtool.exporters.chips.gpu_config import config_of
from tests.helpers.commands import refused, run
from tests.helpers.support import write


def needing(package):
    return pytest.mark.skipif(not importlib.util.find_spec(package), reason=f"{package} is not installed")


NEEDS_CUDA, NEEDS_TPU = needing("jax_cuda12_plugin"), needing("libtpu")
pytestmark = pytest.mark.slow
each_compiler = pytest.mark.parametrize(
    "chip", [pytest.param("h100:8", marks=NEEDS_CUDA), pytest.param("v5e:2x4", marks=NEEDS_TPU)]
)

MODEL = """
import functools
mesh = jax.make_mesh((4, 2), ("data", "model"), (jax.sharding.AxisType.Auto,) * 2)
SCALE = jnp.arange(256.0)

def placed(shape, *axes):
    return jax.device_put(jnp.ones(shape), jax.NamedSharding(mesh, jax.P(*axes)))

@functools.partial(jax.jit, donate_argnums=0)
def step(params, x):
    gradients = jax.grad(lambda p: ((jnp.tanh(x @ p["up"]) @ p["down"] * SCALE) ** 2).mean())(params)
    return jax.tree.map(lambda w, g: w - 0.1 * g, params, gradients)

def inputs(batch=512):
    params = {"up": placed((256, 1024), None, "model"), "down": placed((1024, 256), "model")}
    return params, placed((batch, 256), "data")

def huge():
    return inputs(1 << 29)

def under_the_mesh():
    with jax.set_mesh(mesh):
        constrained = lambda shape, *axes: jax.lax.with_sharding_constraint(jnp.ones(shape), jax.P(*axes))
        params = {"up": constrained((256, 1024), None, "model"), "down": constrained((1024, 256), "model")}
        return params, constrained((512, 256), "data")

made_on_import = inputs()
"""


def report(*arguments):
    return json.loads(run("stats", *arguments, "-f", "json").stdout)


@each_compiler
@pytest.mark.parametrize("inputs", ["inputs", "under_the_mesh", "made_on_import"])
def test_a_sharded_step(chip, inputs, folder):
    write("model.py", MODEL)
    found = report("model:step", "--inputs", f"model:{inputs}", "--chip", chip)
    assert (found["peak_from"], found["chip"]["devices"], found["chip"]["fits"]) == ("compiler", 8, True)
    assert found["input_bytes"] == (2 * 256 * 1024 // 2 + 512 * 256 // 4) * 4
    assert 0.9 <= sum(each["bytes"] for each in found["live_at_peak"]) / found["peak_bytes"] <= 1
    assert [each["reused"] for each in found["donated"]] == [True, True]
    assert found["collectives"] and 0 < found["chip"]["least_seconds"] < 1e-4


@NEEDS_CUDA
def test_a_budget_for_a_step_that_no_machine_here_could_hold(folder):
    write("model.py", MODEL)
    settings = 'target = "model:step"\ninputs = "model:huge"\nchip = "h100:8"\nmax-peak-bytes = "79GiB"\n'
    Path("pyproject.toml").write_text("[tool.graphtool.targets.step]\n" + settings)
    assert "max-peak-bytes is 84,825,604,096, and XLA needs" in run("check", status=1).stdout


@NEEDS_TPU
def test_a_refusal(folder):
    write("model.py", MODEL)
    assert "does not fit on v5e:2x4" in refused("stats", "model:step", "--inputs", "model:huge", "--chip", "v5e:2x4")


@NEEDS_CUDA
@pytest.mark.parametrize("chip", ["a100", "b200:16", "own.pbtxt:2"])
def test_other_gpus(chip, folder):
    Path("own.pbtxt").write_text(config_of("h200")[0])
    write("model.py", "def f(x):\n    assert jax.default_backend() == 'gpu'\n    return jnp.tanh(x @ x)")
    found = report("model:f", "-s", "bf16[1024,1024]", "--chip", chip)
    assert found["flops"] == pytest.approx(2 * 1024**3, rel=0.01)
    assert found["chip"]["devices"] == int(chip.partition(":")[2] or 1)


@each_compiler
def test_code_that_would_run_on_the_chip(chip, folder):
    write("model.py", MODEL + "jax.set_mesh(mesh)\njnp.ones(8) + 1\n")
    assert "can only be compiled for" in refused("stats", "model:step", "--inputs", "model:inputs", "--chip", chip)


@each_compiler
def test_a_stablehlo_file_needs_what_its_function_does(chip, folder):
    write("model.py", MODEL)
    function = ["model:step", "--inputs", "model:inputs", "--chip", chip]
    run("export", *function, "--stage", "stablehlo", "-o", "step.mlir")
    wanted = json.loads(run("stats", *function, "-f", "json").stdout)
    found = json.loads(run("stats", "step.mlir", "--chip", chip, "-f", "json").stdout)
    assert (found["peak_bytes"], found["chip"]) == (wanted["peak_bytes"], wanted["chip"])
    assert "lowered for 8 devices" in refused("stats", "step.mlir", "--chip", chip.partition(":")[0])
