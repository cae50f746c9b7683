"""`values` as a user runs it."""

import json

import pytest

from tests.helpers.commands import refused, run
from tests.helpers.support import write

PROGRAM = """
    def root(x):
        return jnp.sqrt(x - 2)

    def twice(x):
        first = jnp.where(x > 0, x, 1.0)
        return first, jnp.where(x > 0, jnp.exp(x * 100), 1.0)

    def large():
        return (np.array([0.5, 1.0]),)

    def too_large():
        return (jnp.ones((10**6, 10**6)),)

    def fails(x):
        return jax.pure_callback(lambda x: 1 / 0, jax.ShapeDtypeStruct((), "float32"), root(x))
"""


@pytest.fixture
def program(folder):
    write("model.py", PROGRAM)


def test_json(program):
    report = json.loads(run("values", "model:root", "-s", "f32[3]", "-f", "json", status=1).stdout)
    expected = {"kind": "nan", "op": "sqrt", "file": "model.py", "line": 3, "phase": "forward", "result": "result"}
    assert report["origins"][0].items() >= expected.items() and report["seeded"] == 1
    (line,) = report["lines"]
    assert -2 <= line["min"] < line["max"] < -1 and (line["nan"], line["inf"]) == (3, 0)


def test_numpys_f64_runs_as_jit_would_run_it_and_each_call_has_its_own_values(program):
    done = run("values", "model:twice", "--inputs", "model:large", "-o", "graph.dot", "-o", "graph.html", status=1)
    assert "inf from exp at model.py:7" in done.stdout and "> f16" in done.stdout
    with open("graph.dot") as picture, open("graph.html") as page:
        drawn = picture.read()
        assert drawn.count("inf starts here") == 1 and drawn.count(", inf") == 1 and "inf starts" in page.read()


@pytest.mark.slow
def test_against_a_configured_name_with_its_own_types(program):
    targets = [
        f'[tool.graphtool.targets.{each}]\ntarget = "model:twice"\nshape = ["{each}[1]"]\n' for each in ("f32", "f16")
    ]
    write("pyproject.toml", "".join(targets), header="")
    report = json.loads(run("values", "f32", "--against", "f16", "-f", "json", status=1).stdout)
    parting = report["against"]["parting"]
    assert not report["origins"] and (parting["op"], parting["line"], parting["values"][1]) == ("exp", 7, "inf")


def test_explore(program):
    done = run("values", "model:root", "-s", "f32[3]", "--explore", stdin="info sqrt\n", status=1)
    assert "3 NaN" in done.stdout and "NaN starts here" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["model.py"], "names no function"),
        (["model:root", "-s", "f32[n]"], "size n is symbolic"),
        (["model:root", "--inputs", "model:too_large"], "would not fit in memory"),
        (["model:root", "-s", "f32[3]", "--framework", "numpy"], "only JAX functions"),
        (["model:fails", "-s", "f32[3]"], "came from sqrt at model.py:3"),
    ],
)
def test_refusals(program, arguments, words):
    assert words in refused("values", *arguments)
