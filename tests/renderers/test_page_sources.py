"""A page holds the source of the traced functions, and of nothing around them."""

import importlib.util
import json
import re
from pathlib import Path

import pytest

import graphtool
from tests.helpers.commands import run
from tests.helpers.support import write

SCRIPT = """
    def helper(x):
        return [jnp.cos(each) for each in (x,)][0]  # in helper

    def launch(function, key):
        return use(function)

    def main(token="hunter2"):
        password = "hunter2"
        def step(x):
            return helper(x) * 2  # in step
        return launch(CHOICE, key="hunter2")
"""
FUNCTIONS = {
    "step": ["in helper", "in step"],
    "lambda x: jnp.sin(x)": ["lambda x: jnp.sin(x)"],
    "jax.nn.softmax": [],
}


def source_in(page):
    data = json.loads(re.search(r'(\{"title":.*\})\s*</script>', page)[1])
    return "\n".join("".join(text for text, _ in runs) for file in data["sources"] for _, *runs in file["lines"])


def main_of(choice, use):
    write("script.py", SCRIPT.replace("CHOICE", choice))
    spec = importlib.util.spec_from_file_location("script", Path("script.py").resolve())
    module = importlib.util.module_from_spec(spec)
    exec(compile(Path("script.py").read_text(), spec.origin, "exec"), vars(module))
    module.use = use
    return module.main


def dumped(function):
    import jax

    lowered = jax.jit(function).lower(jax.numpy.ones(2))
    Path("dump.hlo").write_text(lowered.compile().as_text())


@pytest.mark.parametrize("choice", FUNCTIONS)
@pytest.mark.parametrize("way", ["jaxpr", "hlo", "dump"])
def test_only_traced_code_is_in_the_page(folder, choice, way):
    if way == "dump":
        main_of(choice, dumped)()
    else:
        main_of(choice, lambda function: graphtool.trace(function, shape="f32[2]", stage=way).save("graph.json"))()
    page = run("export", "dump.hlo" if way == "dump" else "graph.json", "-f", "html").stdout
    assert "hunter2" not in page
    assert all(each in source_in(page) for each in FUNCTIONS[choice])


def test_a_line_that_has_since_moved_into_other_code_is_not_shown(folder):
    main_of("step", lambda function: graphtool.trace(function, shape="f32[2]").save("graph.json"))()
    Path("script.py").write_text("def main():\n" + "    password = 'hunter2'\n" * 20)
    assert "hunter2" not in run("export", "graph.json", "-f", "html").stdout
