"""Under `--base` the old code reads today's git-ignored files, and never changes them."""

import os
from pathlib import Path

import pytest

from graphtool.commands import revisions
from tests.helpers.commands import git, refused, run
from tests.helpers.support import write

READS = "SCALE = float(open('data/deep/scale.txt').read())\ndef f(x):\n    return x * SCALE\n"
WRITES = """
import os, pathlib, shutil, sqlite3
open('cache.txt', 'w').write('old')
with open('data/log.txt', 'a') as log:
    log.write(' old')
assert open('data/log.txt').read() == 'today old'
np.save('data/deep/new.npy', np.zeros(2))
os.makedirs('data/more/folders')
os.rename('data/moved.txt', 'data/elsewhere.txt')
os.remove('data/removed.txt')
os.truncate('data/cut.txt', 0)
shutil.rmtree('runs')
sqlite3.connect('data/empty.db').execute('create table t (x)')
"""


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*") if ".git" not in path.parts}


def commit(old_code):
    Path(".gitignore").write_text("cache.txt\ndata/\nruns\nignored.py\n")
    write("m.py", old_code + READS)
    git("init", "-q"), git("add", "."), git("commit", "-qm", "first")
    write("m.py", READS)
    for name in ("cache.txt", "data/log.txt", "data/moved.txt", "data/removed.txt", "data/cut.txt", "runs/1/best"):
        write(name, "today", header="")
    write("data/deep/scale.txt", "2", header="")
    write("data/empty.db", "", header="")


@pytest.mark.parametrize("limit", ["none", "_MAX_COPIED_BYTES", "_MAX_COPIED_ENTRIES"])
def test_what_python_writes_stays_in_the_copy(folder, monkeypatch, limit):
    if limit != "none":
        monkeypatch.setattr(revisions, limit, -1)
    commit(WRITES)
    before = contents()
    run("diff", "m:f", "-s", "f32", "--base", "HEAD")
    assert contents() == before


def test_so_does_what_another_program_writes(folder):
    commit("import os\nos.system('echo old > cache.txt; rm data/log.txt; touch data/new')\n")
    before = contents()
    run("diff", "m:f", "-s", "f32", "--base", "HEAD")
    assert contents() == before


def test_a_path_into_the_checkout_is_refused(folder):
    commit(f"open({os.path.abspath('cache.txt')!r}, 'w')\n")
    assert "may not change today's files" in refused("diff", "m:f", "-s", "f32", "--base", "HEAD")
    assert Path("cache.txt").read_text() == "today"


def test_an_ignored_target_has_no_revision(folder):
    commit("")
    write("ignored.py", READS)
    assert "both sides would be the same" in refused("diff", "ignored:f", "-s", "f32", "--base", "HEAD")
