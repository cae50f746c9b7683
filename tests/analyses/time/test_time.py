"""Where measured time lands, for a profile in which a matmul takes 60 µs and each of a loop's three trips 10."""

import json

import pytest

from graphtool.analyses.time.overlay import Times
from graphtool.exporters.files.export import FileOptions, read_file
from graphtool.program.program import Program
from tests.helpers.commands import refused, run
from tests.helpers.profiles import STEP, on_gpu

MATRIX = 256 * 256


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    return on_gpu(tmp_path_factory.mktemp("profile") / "host.xplane.pb", dots=(50, 70), devices=2)


def test_a_loop_is_not_multiplied_by_its_trips_again(profile):
    program = Program(read_file(str(profile), FileOptions()).module)
    times, loop = program.overlay(Times), next(node for node in program.module.main.nodes if node.op == "while")
    assert times.total(program.main.usage).seconds == pytest.approx(90e-6)
    assert times.facts(times.whole(program.main.usage, loop))[0][1].startswith("30 µs a run, 33.3%")


def test_stats_gives_times_with_rates_and_a_fusions_time_reaches_its_lines(profile):
    data = json.loads(run("stats", profile, "-f", "json").stdout)
    dot, fusion = data["times"]
    assert [dot[key] for key in ("name", "op", "runs", "file", "line")] == ["dot.1", "dot", 4, "m.py", 3]
    assert (dot["seconds"], fusion["seconds"], fusion["runs"]) == pytest.approx((240e-6, 120e-6, 12))
    assert dot["flops_per_second"] == pytest.approx(2 * 256 * MATRIX / 60e-6)
    assert fusion["bytes_per_second"] == pytest.approx(2 * 4 * MATRIX / 10e-6)
    lines = {each["line"]: each["seconds"] for each in data["timing"]["lines"]}
    assert lines == pytest.approx({3: 240e-6, 5: 60e-6, 6: 60e-6})
    modules = {each["path"]: each["seconds"] for each in data["timing"]["modules"]}
    assert modules == pytest.approx({"": 240e-6, "a": 60e-6, "b": 60e-6})
    assert "100% of the wall time is attributed" in run("stats", profile).stdout


def test_pictures_and_the_page_show_them(profile):
    drawn = run("export", profile, "--color-by", "time", "-f", "dot").stdout
    assert "60 µs · 67%" in drawn
    assert drawn.count("15 µs · 17%") == 2
    assert "a run, 66.7%" in run("export", profile, "-f", "html").stdout


def test_a_target_without_times_is_told_how_to_get_them():
    for format_ in ("dot", "html"):
        assert "--profile" in refused("export", "-", "--color-by", "time", "-f", format_, stdin=STEP)
    assert json.loads(run("stats", "-", "-f", "json", stdin=STEP).stdout)["times"] == []
