"""Closed and broken standard streams, and an early interrupt. Only a difference gives status 1."""

import os
import shlex
import subprocess
from pathlib import Path

import pytest

from tests.helpers.commands import COMMAND, python
from tests.programs.hlo_texts import SMALL


@pytest.fixture(autouse=True)
def dumps(folder):
    Path("dump").mkdir()
    for name in ("m.hlo", "dump/module_0001.f.before_optimizations.txt"):
        Path(name).write_text(SMALL)
    Path("other.hlo").write_text(SMALL.replace("negate(", "abs("))


@pytest.mark.parametrize(
    ("arguments", "stream", "status"),
    [
        ("--help", "stdout", 0),
        ("export m.hlo", "stdout", 0),
        ("export m.hlo -o /dev/stdout", "stdout", 0),
        ("diff m.hlo other.hlo", "stdout", 1),
        ("export dump", "stderr", 0),
        ("export missing.hlo", "stderr", 2),
        ("export --unknown", "stderr", 2),
    ],
)
def test_a_reader_that_has_left_changes_no_status(arguments, stream, status):
    reader, writer = os.pipe()
    os.close(reader)
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, stream: writer}
    done = subprocess.run([*COMMAND, *arguments.split()], **streams)
    os.close(writer)
    assert (done.returncode, done.stderr or b"") == (status, b"")


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        ("export m.hlo -o g.svg >&-", 0, ""),
        ("diff m.hlo m.hlo >&-", 2, "Error: cannot write the result: bad file descriptor\n"),
        ("export dump -o g.svg <&- >&- 2>&-", 0, ""),
        ("export - <&-", 2, "Error: <stdin> is empty\n"),
    ],
)
def test_a_closed_stream(arguments, status, said):
    done = subprocess.run(f"{shlex.join(COMMAND)} {arguments}", shell=True, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (status, said)
    assert Path("g.svg").exists() == (status == 0)


@pytest.mark.parametrize("module", ["click", "graphtool.commands.targets"])
def test_an_interrupt_during_an_import(module):
    program = f"""
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(lambda event, details: event == "import" and details[0] == {module!r} and signal.raise_signal(2))
from graphtool.cli.main import main
main()
"""
    assert not python("-P", "-c", program, "export", "m.hlo", status=130).strip()
