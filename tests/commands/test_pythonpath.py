"""The configuration's `pythonpath`, for a `src/` layout that is not installed."""

import signal
import subprocess
import time
from pathlib import Path

import pytest

from tests.helpers.commands import COMMAND, git, python, refused, run
from tests.helpers.support import write

CONFIG = '[targets.f]\ntarget = "net.model:f"\ninputs = "examples:inputs"\npythonpath = ["src", "data"]\n'


def model(op):
    return f"def f(x):\n    return jnp.{op}(x)\n"


@pytest.fixture
def project(folder):
    write("graphtool.toml", CONFIG + 'outputs = ["f.graph"]\n', header="")
    write("src/net/__init__.py", "")
    write("src/net/model.py", model("sin"))
    write("data/examples.py", "def inputs():\n    return (jnp.ones(3),)\n")


def test_it_comes_first_and_lines_are_relative_to_the_project(project):
    write("net/__init__.py", "raise ImportError\n")
    text = run("export", "f", "--source", cwd="net").stdout
    assert "sin(x)" in text
    assert " src/net/model.py:3" in text


@pytest.mark.parametrize("command", ["stats f", "explain f", "list f", "to-code f", "diff f f", "check --update"])
def test_every_command_uses_it(project, command):
    assert run(*command.split()).stdout


@pytest.mark.slow
def test_bench_uses_it(project):
    assert "jax" in run("bench", "f").stdout


def test_a_missing_folder(project):
    write("graphtool.toml", CONFIG.replace('"data"', '"date"'), header="")
    assert "targets.f: pythonpath has date, which is not a folder" in refused("export", "f")
    write("graphtool.toml", CONFIG.replace('"data"', "3"), header="")
    assert "pythonpath must be text or a list" in refused("export", "f")


@pytest.mark.parametrize("old_place", ["src/net", "net"])
def test_the_base_imports_its_own_revision(project, old_place):
    Path("src/net").rename(old_place)
    git("init")
    git("add", ".")
    git("commit", "-m", "first")
    Path(old_place).rename("src/net")
    assert "No changes" in run("diff", "f", "--base", "HEAD").stdout
    write("src/net/model.py", model("cos"))
    report = run("diff", "f", "--base", "HEAD", status=1).stdout
    assert all(word in report for word in ("sin", "cos", "src/net/model.py:3"))


@pytest.mark.slow
def test_watch_sees_a_module_appear_and_change(project):
    write("graphtool.toml", CONFIG.replace("net.model", "later"), header="")
    command = [*COMMAND, "export", "f", "-o", "f.graph", "--watch"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any("no module 'later'" in line for line in process.stderr)
            for op in ("sin", "cos"):
                # The folder is looked at only after the error is printed.
                time.sleep(0.5)
                write("src/later.py", model(op))
                assert any("Wrote" in line for line in process.stderr)
                assert f"{op}(x)" in Path("f.graph").read_text()
        finally:
            process.send_signal(signal.SIGINT)


@pytest.mark.slow
def test_sphinx_uses_it(project):
    write("docs/conf.py", "extensions = ['graphtool.sphinx']\n", header="")
    write("docs/index.rst", "Title\n=====\n\n.. graphtool:: f\n", header="")
    python("-B", "-m", "sphinx", "-W", "-q", "docs", "out")
    assert ">sin<" in next(Path("out/_images").glob("*.svg")).read_text()
