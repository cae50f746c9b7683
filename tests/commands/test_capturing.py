"""`capture`, on whole scripts. JAX's own log of compilations is the count to agree with."""

import json
import re
import signal
import subprocess
from pathlib import Path

import pytest

from graphtool.exporters.files.captured import INDEX
from graphtool.run.capture.folder import Folder
from tests.helpers.commands import COMMAND, refused, run
from tests.helpers.support import write

AGAIN = """
import functools, sys
import equinox as eqx, numpy as np
jax.config.update("jax_num_cpu_devices", 4)
jax.config.update("jax_log_compiles", True)

@functools.partial(jax.jit, static_argnames=("mode", "act"))
def f(p, x, scale, mode="a", act=jnp.tanh):
    return act(x @ p["w"]) * scale

p, x = {"w": np.ones((4, 4), "f")}, np.ones((8, 4), "f")
f(p, x, 1.0)
f(p, x, 2.0)
f(p, x[:3], 1.0)  # x: f32[8,4] → f32[3,4]
f(p, x, np.float32(1))  # scale: weak f32[] → f32[]
f(p, x, 1.0, mode="b")  # mode: 'a' (by default) → 'b'
f(p, x, 1.0, act=lambda y: y)  # act: tanh (by default) → <lambda>
f(p, x, 1.0, act=lambda y: y)  # act: a new lambda, which does not equal the last
f(p, jax.device_put(x, jax.devices()[1]), 1.0)  # x: uncommitted → device cpu:1
f(p | {"b": [1.0, 2.0]}, x, 1.0)  # p.b: it is new
f(p | {"b": None}, x, 1.0)  # p.b: a list → None
with jax.default_matmul_precision("highest"):
    f(p, x, 1.0)  # jax_default_matmul_precision: None → 'highest'
with jax.default_device(jax.devices()[3]):
    f(p, x, 1.0)  # the device: cpu:0 → cpu:3

def made_anew():
    return jax.jit(lambda x: x + 1)

made_anew()(x)
made_anew()(x)  # a new lambda, made again since it was last compiled

class Scaled(eqx.Module):
    linear: eqx.nn.Linear
    times: int = eqx.field(static=True)

@eqx.filter_jit
def scaled(model, x):
    return jax.vmap(model.linear)(x) * model.times

linear = eqx.nn.Linear(4, 4, key=jax.random.key(0))
scaled(Scaled(linear, 1), x)
scaled(Scaled(linear, 2), x)  # model.times: 1 → 2

mesh = jax.make_mesh((4,), ("data",), (jax.sharding.AxisType.Auto,))
jax.lax.scan(lambda c, _: (c * 2, None), x, length=3)

@functools.partial(jax.jit, donate_argnums=2)
def apply(unused, model, batch):
    return jax.vmap(model)(batch)

model = eqx.nn.Sequential([linear, eqx.nn.LayerNorm(4)])
apply(x, model, jax.device_put(x, jax.NamedSharding(mesh, jax.P("data"))))
apply(x[:2], model, jax.device_put(x, jax.NamedSharding(mesh, jax.P("data"))))  # unused: f32[8,4] → f32[2,4]

ahead = jax.jit(lambda y, n: y * n, static_argnums=1)
ahead.lower(x, 2).compile()
ahead.lower(x, 3).compile()  # n: 2 → 3

@jax.jit
def count(ref, y):
    ref[...] += y

count(jax.new_ref(x), x)
count(jax.new_ref(x), x[0])  # y: f32[8,4] → f32[4]

with jax.checking_leaks():
    jax.jit(lambda y: jax.jit(jnp.cos)(y) + 1)(x)
"""


@pytest.fixture(scope="module")
def again(tmp_path_factory):
    folder = tmp_path_factory.mktemp("again")
    write(folder / "again.py", AGAIN)
    done = run("capture", "-f", "json", "again.py", cwd=folder)
    return folder, json.loads(done.stdout), done.stderr


@pytest.mark.slow
def test_each_cause_is_named_with_its_line(again):
    folder, report, _ = again
    lines = enumerate((folder / "again.py").read_text().splitlines(), 1)
    expected = [f"{line.partition('  # ')[2]}, at again.py:{number}" for number, line in lines if "  # " in line]
    assert [each["reason"] for each in report["programs"] if each["reason"]] == expected


@pytest.mark.slow
def test_nothing_that_jax_compiled_is_missed(again):
    _, report, log = again
    compiled = re.findall(r"Finished XLA compilation of jit\((.*?)\) in", log)
    assert len(compiled) == len(report["programs"]) + report["eager"]["count"]
    assert {each["name"] for each in report["programs"]} == {"f", "<lambda>", "scaled", "apply", "scan", "count"}
    assert all(each["compile_s"] > 0 for each in report["programs"])


@pytest.mark.slow
def test_a_graph_has_names_modules_shardings_and_donation(again):
    folder, _, _ = again
    text = run("export", "captured", "--module", "apply", "--source", cwd=folder).stdout
    assert "input model.layers[0].weight: f32[4,4]" in text and "input unused" in text and "# again.py:" in text
    assert re.search(r"input batch: f32\[8,4\] .*'data'.* on \(data=4\)", text)
    stats = json.loads(run("stats", "captured", "--module", "apply", "-f", "json", cwd=folder).stdout)
    assert [each["class"] for each in stats["modules"]] == ["Sequential", "Linear", "LayerNorm"]
    assert stats["donated"] == [{"input": "batch", "reused": None}]
    assert "f32[3,4]" in run("export", "captured", "--module", "f.2", cwd=folder).stdout
    assert "f32[8,4]" in run("export", "captured", "--module", "f", cwd=folder).stdout


@pytest.mark.slow
def test_nnx_jit_keeps_the_users_names(folder):
    pytest.importorskip("flax")
    source = """
    from flax import nnx
    @nnx.jit
    def apply(model, batch):
        return model(batch)
    apply(nnx.Sequential(nnx.Linear(4, 4, rngs=nnx.Rngs(0)), nnx.BatchNorm(4, rngs=nnx.Rngs(0))), np.ones((8, 4)))
    """
    write("script.py", source)
    run("capture", "script.py")
    assert "input model.layers[0].kernel: f32[4,4]" in run("export", "captured").stdout
    stats = json.loads(run("stats", "captured", "-f", "json").stdout)
    assert [each["class"] for each in stats["modules"]] == ["Sequential", "Linear", "BatchNorm"]


def test_a_static_argument_is_a_cause_and_one_that_cannot_be_seen_is_not_denied(folder):
    source = """
    step = jax.jit(lambda x, rate: x * rate, static_argnums=1)
    step(1.0, 0.5), step(1.0, 0.25)
    for rate in (2.0, 3.0):
        jax.vmap(lambda x: step(x, rate))(np.ones(2))
    """
    write("script.py", source)
    done = run("capture", "-f", "json", "script.py")
    assert [each["reason"] for each in json.loads(done.stdout)["programs"]] == [
        None,
        "rate: 0.5 → 0.25, at script.py:3",
        None,
        "the cause is not known, since graphtool could not see its static arguments, at script.py:5",
    ]
    assert not done.stderr


STEP = "step = jax.jit(lambda x: jnp.sin(x) * 2)\nstep(1.0)\n"


def test_a_script_runs_as_python_runs_it(folder):
    source = "import os, sys, helper\nprint(sys.argv, __name__, __file__ == os.path.abspath(sys.argv[0]), input())\n"
    write("tools/script.py", source + "print('jax' in sys.modules, os.getenv('PYTHONHASHSEED'))", header="")
    write("tools/helper.py", "", header="")
    done = run("capture", "tools/script.py", "-o", "--help", "-m", stdin="typed\n", new_process=True)
    assert done.stderr == "['tools/script.py', '-o', '--help', '-m'] __main__ True typed\nFalse None\n"
    assert done.stdout == "Nothing was compiled.\n" and not Path("captured").exists()


@pytest.mark.slow
def test_a_module_is_stopped_after_a_function(folder):
    write(
        "package/__main__.py",
        "@jax.jit\ndef train(x):\n    return x * x\ntry:\n    train(1.0)\nfinally:\n    print('unwound')",
    )
    done = run("capture", "--stop-after", "tr*", "-m", "package")
    assert "train.json" in done.stdout and done.stderr == "unwound\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ending", "words"),
    [("1 / 0", "ZeroDivisionError: division by zero\n  at script.py:"), ("import os; os.abort()", "crashed")],
)
def test_what_was_captured_outlives_a_failure(ending, words, folder):
    write("script.py", STEP + ending)
    done = run("capture", "script.py", status=2)
    assert words in done.stderr and "lambda.json" in done.stdout
    assert "sin" in run("export", "captured").stdout


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_what_was_captured_outlives_a_signal(how, folder):
    write("script.py", STEP + "import time\nprint('ready')\ntime.sleep(99)")
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, "capture", "script.py"], **pipes) as process:
        assert process.stderr.readline() == "ready\n"
        process.send_signal(how)
        # The pipe closes only once the script has ended too.
        table, errors = process.communicate(timeout=60)
    assert not errors.strip() and Path("captured/lambda.json").exists()
    if how != signal.SIGKILL:
        assert process.returncode == 128 + how and "lambda.json" in table


def test_only_our_own_files_are_replaced(folder):
    Path("step.json").write_text("theirs")
    first = Folder(".")
    files = [
        first.save(name, content)
        for name, content in [("step", b"1"), ("step", b"2"), ("step", b"1"), ("../a b", b"3")]
    ]
    assert files == ["step~2.json", "step.2.json", "step~2.json", "_a_b.json"]
    Path("_a_b.json").write_text("edited")
    Folder(".").save("other", b"4")
    assert {each.name for each in folder.iterdir()} == {"step.json", "_a_b.json", "other.json", INDEX}
    assert Path("step.json").read_text() == "theirs"


@pytest.mark.parametrize(
    "content",
    ["", "notes\n", "[]\n", '{"graphtool": "capture", "schema": 1}\n{"label": "a", "file": "../a", "sha256": ""}\n'],
)
def test_an_index_that_is_not_ours(content, folder):
    write("script.py", "print('ran')", header="")
    Path(INDEX).write_text(content)
    assert refused("capture", "-o", ".", "script.py").startswith(f"Error: ./{INDEX} is damaged")
    assert Path(INDEX).read_text() == content


def test_bad_arguments(folder):
    write("train.py", "", header="")
    assert "Did you mean train.py" in refused("capture", "trian.py")
    assert "train.py is not a directory" in refused("capture", "-o", "train.py", "train.py")
    assert "No module named absent" in refused("capture", "-m", "absent")
    assert "no program's name matched" in run("capture", "--stop-after", "step", "train.py").stderr
