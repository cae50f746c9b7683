"""Trace one of the models that commits are made to, before or after a commit, and read a report."""

import runpy
import tempfile
from contextlib import chdir, contextmanager
from pathlib import Path

import pytest

from graphtool.compare.report.summary import DiffReport
from graphtool.renderers.reports.comparison import report_text
from tests.helpers.support import ROOT, traced


@contextmanager
def names_in(model, edits):
    text = (ROOT / f"tests/programs/commits/{model}_model.py").read_text()
    if "flax" in text:
        pytest.importorskip("flax")
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("model.py").write_text(text)
        yield runpy.run_path(str(Path("model.py").resolve()))


def traced_model(model, edits=(), stage="jaxpr"):
    with names_in(model, edits) as names:
        return traced(names["step"], *names["inputs"](), stage=stage)


def entries(comparison):
    """The lines of its report that say what was done."""
    return [
        line for line in report_text(DiffReport(comparison)).splitlines() if line.startswith(("+ ", "- ", "~ ", "> "))
    ]
