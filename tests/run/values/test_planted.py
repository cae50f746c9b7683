"""Generated programs, each with lines that spoil one element and lines that move, mix and mask elements.

The origins are told independently: a line is one if NumPy's run of the program, with that line alone left to spoil its
element, has a result that is not finite.
"""

import types

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers.values import checked_run

INDICES = st.integers(0, 3)
SPOILING = ["x + np.sqrt(1 - 2 * spot({0}, {1}))", "x * np.log(2 - 3 * spot({0}, {1}))"]
OTHERS = [
    "x.T",
    "np.tanh(x) * 2",
    "np.where(np.arange(4)[:, None] == {0}, 1.0, x)",
    "np.where(np.arange(4) == {0}, 1.0, x)",
    "x[np.array([{0}, {1}, 1, 2])]",
    "np.concatenate([x[1:], x[:1] * 0.5])",
    "np.pad(x[:3, 1:], ((1, 0), (0, 1)))",
    "np.cumsum(x, axis={0} % 2) / 4",
    "x - x.mean({0} % 2, keepdims=True)",
    "x @ np.full((4, 4), 0.25)",
    "put(x, {0}, x[{1}] + 1)",
    "mapped(lambda row: row[::-1], x)",
]
LINES = st.builds(str.format, st.sampled_from(SPOILING * 3 + OTHERS), INDICES, INDICES)
X = np.arange(16, dtype=np.float32).reshape(4, 4) / 16


def built(lines, library, harmless=()):
    def spot(row, column):
        return library.asarray(np.arange(16).reshape(4, 4) == 4 * row + column, np.float32)

    names = {"np": jnp, "put": lambda x, i, row: x.at[i].set(row), "mapped": jax.lax.map}
    if library is np:
        names = {
            "np": np,
            "put": lambda x, i, row: np.concatenate([x[:i], row[None], x[i + 1 :]]),
            "mapped": lambda function, x: np.stack(list(map(function, x))),
        }
    body = "".join(f"    x = {'x' if i in harmless else line}\n" for i, line in enumerate(lines))
    module = types.ModuleType("planted")
    vars(module).update(names, spot=spot)
    exec(compile(f"def f(x):\n{body}    return x[1:, :3]\n", "planted.py", "exec"), vars(module))
    return module.f


@pytest.mark.slow
@settings(max_examples=settings().max_examples // 2)
@given(st.lists(LINES, min_size=4, max_size=8))
def test_planted_nans(lines):
    spoiling = {i for i, line in enumerate(lines) if "spot" in line}
    with np.errstate(all="ignore"):
        expected = {i for i in spoiling if np.isnan(built(lines, np, spoiling - {i})(X)).any()}
    run = checked_run(built(lines, jnp), X)
    assert {each.spot.line.line - 2 for each in run.origins} == expected
