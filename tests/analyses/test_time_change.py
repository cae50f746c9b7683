"""A diff's report on measured time."""

import json

import pytest

from tests.helpers.commands import run
from tests.helpers.profiles import STEP, on_gpu

USUAL = (60, 60, 70, 80, 80)


@pytest.mark.parametrize(
    ("dots", "words", "beyond_noise"),
    [
        ((170,) * 5, "200 µs (+100 µs, 100.0%; noise ±10 µs)", True),
        ((65,) * 5, "95 µs (−5 µs, within the noise of ±10 µs)", False),
        ((20,), "50 µs (−50 µs, 50.0%; too few runs to know the noise)", None),
    ],
)
def test_the_change_comes_with_its_noise_and_is_no_difference(tmp_path, dots, words, beyond_noise):
    sides = on_gpu(tmp_path / "old", USUAL), on_gpu(tmp_path / "new", dots)
    run("diff", *sides, *(each for name in ("r.txt", "r.md", "r.json") for each in ("-o", tmp_path / name)))
    assert words in (tmp_path / "r.txt").read_text()
    assert words in (tmp_path / "r.md").read_text()
    report = json.loads((tmp_path / "r.json").read_text())
    assert (report["same"], report["time"]["beyond_noise"]) == (True, beyond_noise)
    assert report["time"]["change"] == pytest.approx((dots[0] - 70) * 1e-6)


def test_one_side_without_times_gives_no_change(tmp_path):
    (tmp_path / "old.hlo").write_text(STEP)
    assert json.loads(run("diff", tmp_path / "old.hlo", on_gpu(tmp_path / "new"), "-f", "json").stdout)["time"] is None
