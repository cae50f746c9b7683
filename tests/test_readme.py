"""The README's commands run as they are written, in a clone."""

import importlib.util
import re
import shlex
import shutil
from pathlib import Path

import pytest

from tests.helpers.commands import git, run
from tests.helpers.support import ROOT

BLOCKS = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
# Commands with no blank line between them belong together.
EXAMPLES = [re.findall(r"^graphtool (.*)", each, re.MULTILINE) for block in BLOCKS for each in block.split("\n\n")]
EXAMPLES = [each for each in EXAMPLES if each]


def test_the_readme_has_examples():
    assert len(EXAMPLES) >= 10


@pytest.mark.slow
@pytest.mark.parametrize("commands", EXAMPLES, ids=lambda commands: commands[0])
def test_an_example_runs(folder, commands):
    if "--chip" in commands[0] and not importlib.util.find_spec("jax_cuda12_plugin"):
        pytest.skip("needs the cuda extra")
    shutil.copytree(ROOT / "sample_programs", "sample_programs", ignore=shutil.ignore_patterns("__pycache__"))
    git("init", "-q"), git("add", "."), git("commit", "-qm", "clone")
    for command in commands:
        words = shlex.split(command)
        # The sample for `values` has a NaN to find.
        done = run(*words, status=1 if words[0] == "values" else 0, new_process=True)
        assert "may be missing" not in done.stderr
        assert Path(words[words.index("-o") + 1]).stat().st_size if "-o" in words else done.stdout
