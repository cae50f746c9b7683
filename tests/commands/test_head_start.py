"""The worker that a command starts before its own imports."""

import tempfile

import pytest

from graphtool.support.isolation import Worker
from tests.helpers.commands import refused, run
from tests.helpers.support import write
from tests.programs.hlo_texts import SMALL


@pytest.fixture
def started(folder, monkeypatch):
    """The environment of each worker."""
    environments, start = [], Worker.__init__

    def recorded(worker, environment={}, *others, **named):  # noqa: B006
        environments.append(environment)
        start(worker, environment, *others, **named)

    monkeypatch.setattr(Worker, "__init__", recorded)
    write("model.py", "def f(x):\n    return x * len(jax.devices())\n")
    return environments


@pytest.mark.parametrize("command", ["export", "stats", "list", "explain"])
def test_it_does_the_tracing(started, command):
    run(command, "model:f", "-s", "f32[2]")
    assert len(started) == 1


@pytest.mark.slow
def test_other_settings_get_a_worker_of_their_own(started):
    assert "mul(x, f32[] 3.0)" in run("export", "model:f", "-s", "f32[2]", "--devices", "3").stdout
    assert [each.get("JAX_NUM_CPU_DEVICES") for each in started] == [None, "3"]


def test_a_file_needs_none(started):
    write("a:b.hlo", SMALL, header="")
    run("export", "a:b.hlo")
    assert not started


def test_one_that_is_not_used_is_not_left_for_the_next_command(started, tmp_path_factory, monkeypatch):
    scratch = tmp_path_factory.mktemp("scratch")
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    refused("export", "model:f", "--module", "main")
    write("graphtool.toml", '[targets.f]\ntarget = "model:f"\nshape = ["f32[2]"]\n', header="")
    run("export", "f")
    assert len(started) == 2
    assert not list(scratch.iterdir())
