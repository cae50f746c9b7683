"""`--expand` and `--collapse` take the paths and classes that `stats` lists."""

import functools
from pathlib import Path

import pytest

from graphtool.errors import GraphtoolError
from tests.helpers.commands import run
from tests.helpers.flax import flax_models, nnx
from tests.helpers.module_tables import rows_of
from tests.helpers.support import labels, traced, viewed, write
from tests.programs import modular

RUNNERS = {"plain": lambda: lambda block, x: block(x), "remat": lambda: nnx.remat(lambda block, x: block(x))}


@functools.cache
def network(runner="plain"):
    return traced(modular.apply, modular.abstract(flax_models.Net, RUNNERS[runner]()), modular.BATCH)


def products(runner="plain", **options):
    return labels(viewed(network(runner), **options)).count("dot_general")


@pytest.mark.parametrize("runner", RUNNERS)
def test_every_path_and_class_matches(runner):
    for names in rows_of(network(runner), "path", "class")[1:]:
        for name in names:
            assert products(runner, depth=0, expand=(name,)) > 0, name


@pytest.mark.parametrize(
    ("pattern", "left"), [("blocks.1", 3), ("blocks[1]", 3), ("up", 3), ("Block", 1), ("b*.0.up", 4)]
)
def test_collapse(pattern, left):
    assert products(draw_all=True, collapse=(pattern,)) == left


def test_a_pattern_that_matches_nothing_lists_what_would():
    with pytest.raises(GraphtoolError, match="--expand haed matches no group") as refusal:
        products(expand=("haed",))
    assert all(name in refusal.value.hint for name in ("head", "blocks.0.up", "Linear"))


@pytest.mark.slow
def test_collapse_is_a_key_of_the_configuration(folder):
    write("model.py", "def wave(x):\n    return jnp.cos(jnp.sin(x))\ndef f(x):\n    return wave(x) + 1\n")
    settings = 'target = "model:f"\nshape = ["f32[3]"]\noutputs = ["f.mmd"]\n'
    write("graphtool.toml", settings + 'collapse = ["wave"]', header="[targets.f]\n")
    run("check", "--update")
    closed = Path("f.mmd").read_text()
    write("graphtool.toml", settings, header="[targets.f]\n")
    run("check", status=1)
    run("check", "--update")
    assert Path("f.mmd").read_text().count("-->") > closed.count("-->")
