"""Arithmetic on Python numbers that depend on a traced value gives Python's result, or is refused with the line."""

import itertools
import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import graphtool
from graphtool import GraphtoolError
from tests.programs.control_flow_programs import module_of

CHOSEN = "import jax.numpy as jnp\ndef f(x):\n    n = {}\n    if x < 0:\n        n = {}\n    return {}\n"
SIGNS = np.float32([1, -1])


def assert_agrees(function, inputs):
    converted = jax.jit(graphtool.autograph(function))
    for each in inputs:
        for got, wanted in zip(*map(jax.tree.leaves, (converted(each), function(each))), strict=True):
            assert got.item() == (pytest.approx(wanted, rel=1e-5) if isinstance(wanted, float) else wanted)


@pytest.mark.parametrize(
    "one, other, expression",
    [
        (1, -1, "2**n, pow(10, n), n**-1, (-2) ** n"),
        (3, 30, "2**n, 1 << n, n >> 40, -n >> 40"),
        (-7, 2, "n // 2, n % -3, divmod(9, n), 1 / n, round(n / 2), abs(n), ~n"),
        (0, 4, "12 // n if n else -1"),
        (0, 4, "12 % n if n > 0 else -1"),
        (True, False, "n + n, -n, n * n, sum([n, n, n]), n & True, abs(n), 2**n, n << 3"),
        (1, 2, "(n > 0) + (n > 1), (not x) - (n == 1), (0 < n < 2) + (n != 5)"),
        (True, False, "jnp.logical_not(n), jnp.where(n, 1, 2), jnp.isin(1, jnp.arange(2), invert=False) & n"),
        (3, 100_000, "jnp.int32(n) * n"),
        ("'a'", "'b'", "(n == 'a') + (n != 'b')"),
    ],
)
def test_gives_pythons_result(tmp_path, one, other, expression):
    assert_agrees(module_of(CHOSEN.format(one, other, expression), tmp_path).f, SIGNS)


@pytest.mark.parametrize(
    "one, other, expression, words",
    [
        (1, 40, "2**n", "outgrows int32"),
        (1, 31, "1 << n", "outgrows int32"),
        (1, 10**9, "n**n", "outgrows int32"),
        (1, 100_000, "n * n", "outgrows int32"),
        (1, 2**31 - 1, "n + 1", "outgrows int32"),
        (1, -(2**31), "abs(n)", "outgrows int32"),
        (1.0, 1e30, "n * n", "outgrows float32"),
        (1.0, 1e30, "round(n)", "outgrows int32"),
        (1, 2, "n < 2**40", "too large"),
        (1, -1, "8 >> n", "ValueError"),
        (1, 0, "7 // n", "ZeroDivisionError"),
        (1, 0, "7 % n", "ZeroDivisionError"),
        (1, 0, "7 / n", "ZeroDivisionError"),
        (1, 0, "divmod(7, n)", "ZeroDivisionError"),
        (1, 0, "n**-1", "ZeroDivisionError"),
        (4.0, -4.0, "n**0.5", "complex"),
        (True, False, "~n", "Python bool"),
        (1, 2, "~(n > 1)", "Python bool"),
        (1, 2, "pow(n, 5, 7)", "three arguments"),
        (1, 2, "'%s' % n", "needed as a Python value"),
        ("jnp.int32(1)", -1, "2**n", "negative power"),
    ],
)
def test_refuses_with_the_line(tmp_path, one, other, expression, words):
    function = module_of(CHOSEN.format(one, other, expression), tmp_path).f
    with pytest.raises(GraphtoolError, match=words) as raised:
        jax.eval_shape(graphtool.autograph(function), SIGNS[0])
    assert ".py:6" in str(raised.value)


def fibonacci(rows):
    a, b = 0, 1
    for _ in rows:
        a, b = b, a + b
    return b % 1000


def large_steps(rows):
    total = 0
    for _ in rows:
        total += 10**8
    return total // 10**6


def bits(rows):
    total = 0.0
    for position, row in enumerate(rows):
        total += row * (2**position % 7)
    return total


def counts(rows):
    hits = seen = 0
    for position, row in enumerate(rows):
        seen += 1
        if row > 0:
            hits += 8 >> position % 3
    return hits / seen, hits // seen


@pytest.mark.filterwarnings("ignore:this loop is unrolled")
@pytest.mark.parametrize("function, scans", [(fibonacci, 0), (large_steps, 0), (bits, 0), (counts, 1)])
def test_a_loop_is_unrolled_only_where_its_ints_would_wrap(function, scans):
    rows = jnp.ones(60)
    assert_agrees(function, [rows])
    assert str(jax.make_jaxpr(graphtool.autograph(function))(rows)).count("scan[") == scans


def test_everyday_loops_of_unknown_length_convert():
    def everyday(n):
        factorial, divisors, a, b = 1, 0, 48, 18
        for i in range(1, n + 1):
            factorial *= i
            divisors += 12 % i == 0
        if n > 3:
            b = 0
        while b:
            a, b = b, a % b
        return factorial, divisors, a

    assert_agrees(everyday, np.int32([0, 3, 6]))


def test_an_exponent_with_no_bounds_is_refused():
    def powers(start):
        total = 0.0
        for i in range(start, 3):
            total += 2**i
        return total

    with pytest.raises(GraphtoolError, match="no known bounds"):
        jax.eval_shape(graphtool.autograph(powers), np.int32(-2))


def test_an_argument_that_is_a_python_int_keeps_pythons_rules():
    power = graphtool.trace_graph(lambda n: 2**n, autograph=True)
    assert [power(-1), power(3)] == [0.5, 8]


def test_tracers_get_their_operators_back():
    before = dict(vars(jax.core.Tracer))
    with pytest.raises(GraphtoolError):
        jax.eval_shape(graphtool.autograph(lambda x: 1 // (0 if x > 0 else 1)), SIGNS[0])
    assert dict(vars(jax.core.Tracer)) == before


def expression_from(generator, depth):
    if not depth:
        return generator.choice(["n", "m", "n", "m", "2", "-3"])
    one, other = (expression_from(generator, generator.randrange(depth)) for _ in range(2))
    operator = generator.choice(["+", "-", "*", "//", "%", "**", "<<", ">>", "&", "|", "^", "<", "==", "-", "~", "abs"])
    return f"({operator}({one}))" if operator in ("~", "abs") else f"(({one}) {operator} ({other}))"


@pytest.mark.slow
def test_generated_arithmetic_is_right_or_refused(tmp_path):
    generator, converted = random.Random(0), 0
    numbers = [0, 1, -1, 2, 3, -4, 5, 7, 33, 70_000]
    for _ in range(60):
        choices = [generator.sample(numbers, 2) if generator.random() < 0.8 else [True, False] for _ in "nm"]
        source = "def f(x):\n    n = {} if x[0] else {}\n    m = {} if x[1] else {}\n    return {}\n".format(
            *itertools.chain(*choices), f"n + {expression_from(generator, 2)}"
        )
        function = module_of(source, tmp_path).f
        try:
            jax.eval_shape(graphtool.autograph(function), np.zeros(2, bool))
        except GraphtoolError:
            continue
        inputs = np.array(list(itertools.product([True, False], repeat=2)))
        try:
            list(map(function, inputs))
        except (ZeroDivisionError, ValueError):
            # A value that has been compared is taken to be guarded.
            assert " < " in source or " == " in source
            continue
        converted += 1
        assert_agrees(function, inputs)
    assert converted > 30
