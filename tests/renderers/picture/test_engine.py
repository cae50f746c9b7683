"""Running Graphviz, and drawing on a machine that has only what pip installs."""

import os
import random
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from graphtool.errors import GraphtoolError
from graphtool.renderers.picture import engine
from tests.helpers.support import ROOT

# What python:3-slim has, and JAX itself needs.
BASIC_LIBRARIES = ("ld-", "libc.", "libm.", "libdl.", "librt.", "libpthread.", "libgcc_s.", "libstdc++.", "libz.")
DRAWING_LIBRARIES = ("X11", "glib-2", "gobject", "cairo", "pango", "fontconfig", "freetype", "harfbuzz", "gvc", "png")
ON_LINUX = pytest.mark.skipif(sys.platform != "linux", reason="looks at Linux's processes and libraries")


def test_an_edge_with_no_route_does_not_cost_the_layout(graphviz):
    source = "digraph {newrank=true {rank=same d b a c} b->d b->d[label=x] b->c[label=x]}"
    first, second = graphviz.run(source, "digraph {e -> f}")
    assert {each["name"] for each in first["objects"] if "pos" in each} == set("abcd")
    assert [second] == graphviz.run("digraph {e -> f}")


def test_a_failed_layout_gives_graphvizs_reason(graphviz):
    with pytest.raises(GraphtoolError, match=r"Graphviz failed: .*syntax error"):
        graphviz.run("digraph {a}", "digraph {a -> }")


def layouts_in_session(session):
    found = []
    for status in Path("/proc").glob("[0-9]*/stat"):
        try:
            name, _, rest = status.read_text().rpartition(")")
        except OSError:
            continue
        state, _, _, its_session = rest.split()[:4]
        if name.endswith("graphviz-pure") and int(its_session) == session and state != "Z":
            found.append(status)
    return found


@pytest.mark.slow
@ON_LINUX
def test_a_layout_past_its_limit_is_stopped_and_the_next_is_drawn():
    pick = random.Random(0).randrange
    tangle = "digraph {" + " ".join(f"{pick(600)} -> {pick(600)}" for _ in range(3000)) + "}"
    with engine.Graphviz(timeout=3) as hasty:
        hasty.run("digraph {a}")
        session = hasty._worker._process.pid
        with pytest.raises(GraphtoolError, match=r"(?s)limit of 3 s.*--max-nodes"):
            hasty.run(tangle)
        deadline = time.monotonic() + 2
        while layouts_in_session(session) and time.monotonic() < deadline:
            time.sleep(0.01)
        assert not layouts_in_session(session)
        hasty.start_clock()
        assert hasty.run("digraph {a}")[0]["objects"][0]["name"] == "a"


@pytest.mark.parametrize("folder", ["bin", "lib/site/bin", ""])
def test_the_program_is_found_where_pip_put_it(tmp_path, monkeypatch, folder):
    """In an environment's own folder of programs, under `pip install --target`, or nowhere."""
    record = tmp_path / "lib/site/graphviz_pure-1.dist-info/RECORD"
    record.parent.mkdir(parents=True)
    record.write_text("../../bin/graphviz-pure,,\n")
    monkeypatch.syspath_prepend(tmp_path / "lib/site")
    find = engine.program.__wrapped__
    if not folder:
        with pytest.raises(GraphtoolError, match="force-reinstall graphviz-pure"):
            find()
        return
    (tmp_path / folder).mkdir()
    (tmp_path / folder / "graphviz-pure").touch(0o755)
    assert os.path.samefile(find(), tmp_path / folder / "graphviz-pure")


@ON_LINUX
def test_what_draws_links_only_to_basic_libraries():
    import typst

    binaries = [engine.program(), *Path(typst.__file__).parent.glob("*.so")]
    listed = subprocess.run(["ldd", *binaries], capture_output=True, text=True).stdout
    needed = [line.split()[0] for line in listed.splitlines() if "=>" in line]
    assert needed
    assert [name for name in needed if not Path(name).name.startswith(BASIC_LIBRARIES)] == []


@pytest.mark.slow
def test_a_slim_machine_draws_the_same_bytes_in_every_format(tmp_path):
    """It has no `dot`, no fonts, no libraries for drawing and no home."""
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
        pytest.skip("needs unshare")
    libraries = {each.resolve() for name in DRAWING_LIBRARIES for each in Path("/usr").glob(f"lib*/*/lib{name}*.so*")}
    fonts = [each for each in ("/usr/share/fonts", "/usr/local/share/fonts", "/etc/fonts") if os.path.isdir(each)]
    hide = [f"mount --bind /dev/null {each}" for each in libraries] + [f"mount -t tmpfs none {each}" for each in fonts]
    target = "sample_programs.tanh_gradient:gradient -s 'f32[3]'"

    def drawn(name, *before):
        folder = shlex.quote(str(tmp_path / name))
        graphtool = f"{shlex.quote(sys.executable)} -m graphtool"
        commands = [
            f"{graphtool} export {target} -o {folder}/g.svg -o {folder}/g.png -o {folder}/g.pdf",
            f"{graphtool} stats {target} -o {folder}/memory.svg",
        ]
        script = " && ".join([*before, *commands])
        done = subprocess.run(["unshare", "-rm", "sh", "-c", script], cwd=ROOT, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return {each.name: each.read_bytes() for each in (tmp_path / name).iterdir()}

    slim = drawn("slim", *hide, f"export PATH=/nowhere HOME={shlex.quote(str(tmp_path / 'home'))}")
    assert len(slim) == 4
    assert slim == drawn("whole")
    assert not (tmp_path / "home").exists()
