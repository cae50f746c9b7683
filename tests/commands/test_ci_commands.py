"""diff and check, from outside."""

import json
from pathlib import Path

import pytest

from graphtool.commands.options.config import find_config
from graphtool.errors import GraphtoolError
from tests.helpers.commands import git, refused, run
from tests.helpers.support import write
from tests.programs.hlo_texts import SMALL


def everything():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_two_checkouts_do_not_share_their_imports(folder):
    for side, op in (("old", "sin"), ("new", "cos")):
        write(f"{side}/helper.py", f"g = jnp.{op}\n")
        write(f"{side}/model.py", "import helper\ndef f(x):\n    return helper.g(x)\n")
    done = run(
        "diff",
        "old/model.py:f",
        "new/model.py:f",
        "-s",
        "f32",
        "-o",
        "-",
        "-o",
        "d.json",
        "-o",
        "d.md",
        "-o",
        "d.svg",
        status=1,
    )
    assert done.stdout.splitlines()[::2] == ["1 changed", "~ sin → cos  at new/model.py:4"]
    assert [each["op"] for each in json.loads(Path("d.json").read_text())["changed"]] == ["cos"]
    assert "| changed | `sin → cos` |" in Path("d.md").read_text()
    assert "~ cos" in Path("d.svg").read_text()


def test_files(folder):
    Path("a.hlo").write_text(SMALL)
    assert run("diff", "a.hlo", "-", stdin=SMALL.replace(" b ", " b.7 ")).stdout == "No changes.\n"
    assert "--base" in refused("diff", "a.hlo")
    assert "Did you mean shapes?" in refused("diff", "a.hlo", "a.hlo", "--ignore", "shape")


FINDER = """
import importlib.util, sys
class Finder:
    def find_spec(name, path, target=None):
        if name == "pack":
            return importlib.util.spec_from_file_location(name, {init!r})
sys.meta_path.append(Finder)
"""


@pytest.mark.slow
@pytest.mark.parametrize("install", ["path entry", "finder"])
def test_base_imports_that_revisions_code_and_touches_nothing(folder, tmp_path_factory, install):
    write("src/pack/__init__.py", "")
    write(
        "src/pack/model.py",
        "from pack.helper import g\nfrom pack.generated import SCALE\ndef f(x):\n    return g(x) * SCALE\n",
    )
    write("src/pack/helper.py", "from pack.gone import g\n")
    write("src/pack/gone.py", "g = jnp.sin\n")
    write("src/pack/generated.py", "SCALE = 2\n")
    Path(".gitignore").write_text("generated.py\n")
    Path(".gitattributes").write_text("src export-ignore\n")
    git("init", "-q"), git("add", "."), git("commit", "-qm", "first")
    git("rm", "-q", "src/pack/gone.py")
    write("src/pack/helper.py", "g = jnp.cos\n")
    site = tmp_path_factory.mktemp("site")
    (site / "sitecustomize.py").write_text(FINDER.format(init=str(folder / "src/pack/__init__.py")))
    before = everything()
    done = run(
        "diff",
        "pack.model:f",
        "--base",
        "HEAD",
        "-s",
        "f32",
        status=1,
        PYTHONPATH=str(site if install == "finder" else folder / "src"),
    )
    assert "sin → cos" in done.stdout
    assert everything() == before


def test_base_of_a_file_and_its_errors(folder):
    Path("sub").mkdir()
    Path("sub/m.hlo").write_text(SMALL)
    assert "not a git repository" in refused("diff", "sub/m.hlo", "--base", "HEAD")
    git("init", "-q"), git("add", "."), git("commit", "-qm", "first")
    Path("sub/m.hlo").write_text(SMALL.replace("negate", "abs"))
    Path("new.hlo").write_text(SMALL)
    assert "negate → abs" in run("diff", "m.hlo", "--base", "HEAD", status=1, cwd="sub").stdout
    assert "no revision nope" in refused("diff", "sub/m.hlo", "--base", "nope")
    assert "at HEAD: there is no file new.hlo" in refused("diff", "new.hlo", "--base", "HEAD")


def test_base_refuses_code_that_is_not_in_the_repository(folder):
    git("init", "-q"), git("commit", "-qm", "first", "--allow-empty")
    assert "not imported from the repository" in refused("diff", "jax.numpy:sin", "--base", "HEAD", "-s", "f32")


def test_check_and_update(folder):
    outputs = [
        "graphs/f.graph",
        "graphs/f.json",
        *(f"docs/f.{suffix}" for suffix in ("svg", "png", "pdf", "dot", "mmd")),
    ]
    Path("pyproject.toml").write_text(
        f'[tool.graphtool.targets.wave]\ntarget = "model:f"\nshape = "f32[3]"\noutputs = {outputs}\n'
    )
    write("model.py", "def f(x):\n    return jnp.sin(x)\n")
    before = everything()
    assert "graphs/f.graph is missing" in run("check", status=1).stdout
    assert everything() == before
    run("check", "--update")
    write("model.py", "# moved\n\ndef f(x):\n    return jnp.sin(x)\n")
    assert run("check", cwd="docs").stdout == "7 outputs up to date.\n"

    write("model.py", "def f(x):\n    return jnp.sin(x) + 1\n")
    snapshot = Path("graphs/f.graph")
    snapshot.write_text(snapshot.read_text().replace("producer jax ", "producer jax 0.0."))
    done = run(
        "check", status=1, GITHUB_ACTIONS="true", GITHUB_STEP_SUMMARY="summary.md", GITHUB_WORKSPACE=str(folder.parent)
    )
    expected = [
        "+ add(·, 1.0)",
        "made by jax 0.0.",
        "docs/f.png draws something else",
        "7 to update",
        "To accept: graphtool check --update wave",
    ]
    assert [words for words in expected if words not in done.stdout] == []
    assert f"::error file={folder.name}/model.py,line=3,title=graphtool%3A wave::+ add" in done.stdout
    assert "| added | `add(·, 1.0)" in Path("summary.md").read_text()


def test_an_annotation_holds_no_control_character(folder):
    Path("m.hlo").write_text(SMALL)
    Path("graphtool.toml").write_text(
        '[targets."a\\u0007"]\ntarget = "m.hlo"\noutputs = ["\\u001b[2J\\n\\u0085.graph"]\n'
    )
    printed = run("check", status=1, GITHUB_ACTIONS="true").stdout
    assert r"::error file=\u{1b}[2J%0A\u{85}.graph,title=graphtool%3A a\u{7}::" in printed
    assert printed.replace("\n", "").isprintable()


def test_a_name_is_a_target_and_one_broken_target_hides_no_other(folder):
    Path("m.hlo").write_text(SMALL)
    Path("graphtool.toml").write_text(
        '[targets.dump]\ntarget = "m.hlo"\noutputs = ["m.graph"]\ntheme = "dark"\n'
        '[targets.broken]\ntarget = "gone.hlo"\n'
    )
    Path("sub").mkdir()
    assert "negate" in run("export", "dump", cwd="sub").stdout
    assert "Did you mean dump?" in refused("export", "dumb")
    done = run("check", status=2)
    assert "broken: there is no file gone.hlo" in done.stderr
    assert "m.graph is missing" in done.stdout
    Path("m.graph").write_text("<<<<<<< HEAD\n")
    assert "cannot be read" in run("check", "dump", status=1).stdout
    run("check", "dump", "--update")
    run("diff", "m.graph", "dump")


@pytest.mark.parametrize(
    "text, message",
    [
        ('[targets.a]\ntarget = "m:f"\nshapes = []', "unknown key 'shapes' in targets.a\nDid you mean shape?"),
        ('[target.a]\ntarget = "m:f"', "Did you mean targets?"),
        ("[targets.a]\nshape = []", "needs a target"),
        ('[targets.a]\ntarget = "m:f"\nshape = 3', "targets.a: shape must be text"),
        ('[targets.a]\ntarget = "m:f"\nmax-nodes = "many"', "max-nodes must be a whole number"),
        ('[targets.a]\ntarget = "m:f"\nstage = "late"', "not a stage"),
        ('[targets.a]\ntarget = "m:f"\noutputs = ["a.jpg"]', "names no format"),
        (
            '[targets.a]\ntarget = "m:f"\noutputs = "x.svg"\n[targets.b]\ntarget = "m:g"\noutputs = "./x.svg"',
            "both write",
        ),
        ("[targets.a\n", "line 1"),
    ],
)
def test_bad_configuration(folder, text, message):
    Path("graphtool.toml").write_text(text)
    with pytest.raises(GraphtoolError) as error:
        find_config()
    assert str(error.value).startswith("graphtool.toml: ")
    assert message in str(error.value)
