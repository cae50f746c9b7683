"""The Mermaid format, read by Mermaid's own parser."""

import json
import subprocess

import pytest

from graphtool.renderers.picture.picture import Picture
from graphtool.renderers.picture.style import Style
from graphtool.views.model import ViewOptions, plain_text
from tests.helpers.commands import run
from tests.helpers.support import ROOT, traced
from tests.programs import zoo
from tests.programs.models import AWKWARD, awkward_module, model

PARSER = ROOT / "tests/node"


@pytest.mark.skipif(not (PARSER / "node_modules").exists(), reason="needs `npm install` in tests/node")
def test_mermaid_finds_the_boxes_titles_and_edges_of_the_view():
    modules = [awkward_module(), model(train=True).module]
    modules += [traced(function, *arguments) for function, arguments in zoo.PROGRAMS.values()]
    pictures = [Picture(module, ViewOptions(), Style(), None) for module in modules]
    pictures.append(Picture(modules[1], ViewOptions(depth=2), Style(), None))
    assert [picture.view.is_figure for picture in (pictures[1], pictures[-1])] == [True, False]
    sources = [picture.render("mermaid").decode() for picture in pictures]
    done = subprocess.run(
        ["node", PARSER / "parse-mermaid.js"], input=json.dumps(sources), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    answers = json.loads(done.stdout)
    assert answers[0]["titles"] == [AWKWARD]
    for picture, found in zip(pictures, answers, strict=True):
        view = picture.view
        assert all(found["boxes"][box.id] == "".join(map(plain_text, box.lettered_lines)) for box in view.boxes())
        assert sorted(found["titles"]) == sorted(plain_text(cluster.lettered_title) for cluster in view.clusters())
        assert found["edges"] == len(view.edges)


@pytest.mark.parametrize(
    "ops, target, excess",
    [(249, "t", ""), (250, "t", "501 edges"), (200, "." * 60, "characters (its limit is 50,000)")],
)
def test_a_diagram_that_mermaid_would_refuse_gets_a_warning(tmp_path, ops, target, excess):
    lines = [f'v{i + 2} = f32[] custom-call(v{i}, v{i + 1}), custom_call_target="{target}"' for i in range(ops)]
    text = "HloModule m\ne { v0 = f32[] parameter(0)\n v1 = f32[] parameter(1)\n" + "\n".join(lines) + " }"
    (tmp_path / "m.hlo").write_text(text)
    done = run("export", tmp_path / "m.hlo", "--format", "mermaid", "--all")
    assert done.stdout.startswith("flowchart")
    assert done.stderr.startswith("Warning: Mermaid") == bool(excess)
    assert excess in done.stderr and len(done.stderr.splitlines()) <= 1
