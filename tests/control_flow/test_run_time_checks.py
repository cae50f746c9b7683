"""Converted code that runs gives what plain Python gives, or raises with the line."""

import ast
import collections
import os
import random
import re
import textwrap

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import graphtool
from graphtool import GraphtoolError
from tests.helpers.commands import run
from tests.helpers.support import i32, write
from tests.programs.control_flow_programs import module_of

RAISED = (GraphtoolError, jax.errors.JaxRuntimeError, ValueError)
HEADER = "import math\nimport jax, jax.numpy as jnp, numpy as np\nROW = jnp.arange(3)\ndef f(n):\n"
FACTORIAL = "p = 1; for i in range(1, n + 1):;     p *= i; return p"
A = jnp.asarray


@pytest.fixture
def define(tmp_path):
    return lambda body: module_of(HEADER + textwrap.indent(body.replace("; ", "\n"), "    "), tmp_path).f


def assert_same(got, wanted):
    for one, other in zip(*map(jax.tree.leaves, (got, wanted)), strict=True):
        assert np.shape(one) == np.shape(other)
        np.testing.assert_allclose(one, other, rtol=0 if isinstance(other, int) else 1e-5)


@pytest.mark.parametrize(
    "body, good, bad, line, words",
    [
        (FACTORIAL, A(12), A(13), 3, "overflows int32"),
        ("a, b = 0, 1; for _ in range(n):;     a, b = b, a + b; return a", 45, 46, 3, "overflows"),
        ("return n * n", 46_340, 46_341, 1, "overflows"),
        ("return -n", 1 - 2**31, -(2**31), 1, "overflows"),
        ("return abs(n[0]) // n[1]", [7, -1], [-(2**31), 1], 1, "overflows"),
        ("return n // -1", 5, -(2**31), 1, "overflows"),
        ("return n << 20", -2048, 2048, 1, "overflows"),
        ("return n**3", -1290, 1291, 1, "overflows"),
        ("return math.prod([n, n])", 3, 10**5, 1, "overflows"),
        ("return round(n)", 2.5, 3e9, 1, "overflows"),
        ("return n * n", 1e19, 1e20, 1, "overflows float32"),
        ("return n**0.5", 4.0, -4.0, 1, "complex"),
        ("return 8 >> n", 40, -1, 1, "negative count"),
        ("return divmod(7, n) if n < 5 else (0, 0)", -2, 0, 1, "divided by zero"),
        ("return 1 / n", 2.0, 0.0, 1, "divided by zero"),
        ("unused = 1 % n; return 0", 1, 0, 1, "divided by zero"),
        ("t = 0; for i in range(0, 9, n):;     t += 1; return t", np.int32(2), np.int32(0), 2, "zero|is 0"),
        (
            "t, c = 0.0, 0; for v in n:;     if v > 0:;         t += v;         c += 1; return t / c",
            *(A([1.0, 2.0]), A([-1.0, -2.0]), 6, "divided by zero"),
        ),
        ("y = n[0] if n[1] > 0 else 0.5; return y", [2**24, 1], [2**24 + 1, 1], 1, "promoted to float32"),
        ("y = n if n > 0 else jnp.uint8(1); return y", 255, 256, 1, "overflows uint8"),
        ("t = 0; for _ in range(n):;     t = t * 2 + ROW; return (t + 1).sum()", 2, 0, 4, "jnp.zeros"),
        ("t = 0; for v in [1, 2]:;     if n > v:;         t += ROW; return t", 2, 0, 3, "jnp.zeros"),
        ("t = np.zeros(4); t[n] += 1; return t", -4, 4, 2, "out of range"),
        ("t = np.zeros((2, 3)); t[..., n] = 1; return t", np.array([0, 2]), np.array([0, -4]), 2, "out of range"),
        ("t = np.zeros(2, np.uint8); t[0] = n; return t", 255, 256, 2, "overflows uint8"),
        ("return n[0][n[1]]", (np.arange(3), -3), (np.arange(3), 3), 1, "out of range"),
        ("t = np.ones(30, int); for i in range(1, n):;     t[i] = t[i - 1] * i; return t", 13, 14, 3, "overflows"),
        ("return n.sum()", np.int32([2**30, 1]), np.int32([2**30, 2**30]), 1, "overflows"),
        ("return 1 // n", np.int32(1), np.int32(0), 1, "divided by zero"),
        # With a number that has wrapped, neither loop would end.
        ("while n != 1:;     n = n // 2 if n % 2 == 0 else 3 * n + 1; return n", 27, 113_383, 2, "overflows"),
        ("m = n * n; while m != 0:;     m //= 2; return m", 9, 50_000, 1, "overflows"),
    ],
)
def test_gives_pythons_result_or_raises(define, body, good, bad, line, words):
    function = define(body)
    graph = graphtool.trace_graph(function, autograph=True)
    assert_same(graph(good), function(good))
    with pytest.raises(GraphtoolError, match=rf"\.py:{line + 4}, in f: .*({words})"):
        graph(bad)


@pytest.mark.parametrize(
    "body, argument",
    [
        ("return ROW[n], (ROW + n)[n], n * n * n, n // 0", jnp.int32(9999)),
        ("h = 7; for v in n:;     h = h * 1_000_003 + v; return h", jnp.arange(9)),
        ("return n != 0 and 12 // n > 1", 0),
        ("return list(n['z'].values())", {"z": {"b": 1, "a": 2}, "y": 3}),
        ("y = n; y += 1; return n, y", jnp.arange(2)),
    ],
)
def test_gives_what_eager_jax_gives(define, body, argument):
    function = define(body)
    assert_same(graphtool.trace_graph(function, autograph=True)(argument), function(argument))


@pytest.mark.parametrize(
    "body, argument, words",
    [
        ("d = {'a': 1, 'b': 2} if n > 0 else {'b': 2, 'a': 1}; return list(d.values())", A(0), "dict of 'b', 'a'"),
        ("d = {}; if n > 0:;     d['a'], d['b'] = 1, 2; else:;     d['b'], d['a'] = 1, 2; return d", A(0), "order"),
        ("y = jnp.uint8(200) if n > 0 else n; return y + y", jnp.int32(1), "u8"),
        ("y = n[1:]; y += 1; return n * 2", np.ones(2), "changed in place"),
        ("y = np.ones(2); z = y; y += n; return z", np.float32(1), "changed in place"),
        ("return n", np.array([2**40]), "outgrows int32"),
        ("return n, np.int64(2**20) ** 2", 1, "outgrows int32"),
        ("return n + np.int64(2**40)", 1, "outgrows int32"),
        ("return n", 1e300, "outgrows float32"),
    ],
)
def test_refuses(define, body, argument, words):
    with pytest.raises(GraphtoolError, match=words):
        graphtool.trace_graph(define(body), autograph=True)(argument)


def factorial(n):
    product = 1
    for i in range(1, n + 1):
        product *= i
    return product


@jax.jit
def jitted_factorial(n):
    return factorial(n)


def scaled(x, n):
    return x * factorial(n)


@pytest.mark.parametrize(
    "transform",
    [
        jax.jit,
        lambda f: jax.jit(jax.grad(f)),
        lambda f: jax.jit(jax.grad(jax.checkpoint(f))),
        lambda f: lambda x, n: jax.vmap(f, (None, 0))(x, A([1, n]))[1],
        lambda f: jax.jit(lambda x, n: jax.vmap(jax.grad(f), (None, 0))(x, A([1, n]))[1]),
        lambda f: jax.jit(jax.grad(lambda x, n: jax.lax.scan(lambda c, m: (f(c, m), None), x, A([n]))[0])),
        lambda f: jax.jit(graphtool.trace_graph(f, autograph=True)),
        lambda f: (
            lambda x, n: jax.jit(
                jax.shard_map(
                    lambda m: f(x, m[0])[None],
                    mesh=jax.sharding.Mesh(jax.devices()[:1], "d"),
                    in_specs=jax.P("d"),
                    out_specs=jax.P("d"),
                )
            )(A([n]))[0]
        ),
    ],
)
def test_a_check_survives_transformations(transform):
    function = transform(graphtool.autograph(scaled))
    assert function(1.0, 5) == 120
    with pytest.raises(RAISED, match="in factorial: a Python number overflows"):
        jax.block_until_ready(function(1.0, 20))


@pytest.mark.parametrize("helper", [factorial, jitted_factorial])
def test_under_vmap_only_the_path_that_is_taken_raises(helper):
    def guarded(n, limit):
        total = 1
        while total < 10**9 // (n + 1):
            total *= 2
        return helper(n) if n < limit else -total

    function, numbers = jax.jit(jax.vmap(graphtool.autograph(guarded), (0, None))), np.int32([0, 5, 20, 10**3])
    assert function(numbers, 13).tolist() == [1, 120, -(2**26), -(2**20)]
    with pytest.raises(RAISED, match="overflows"):
        jax.block_until_ready(function(numbers, 21))


@pytest.mark.parametrize(
    "body",
    [
        "c = 0; for v in n:;     if v > 0:;         c += 2; return c * c // 3",
        "c = 0; for v in n:;     for w in n:;         c += 1; return c",
        "t = jnp.zeros(8); for i, v in enumerate(n):;     t[7 - i] = v;     t[i * i % 8] += 1; return t",
        "t = 0; for i in range(1, n[0]):;     t = (t + n[i]) * 2; return t",
        "return 12 // (3 if n[0] > 0 else 4)",
    ],
)
def test_bounds_spare_the_check(define, body):
    assert "raise_if" not in str(jax.make_jaxpr(graphtool.autograph(define(body)))(i32(8)))


def test_only_a_graph_that_runs_has_checks(tmp_path):
    def function(n):
        return jitted_factorial(n)

    shown = graphtool.trace(function, i32(), autograph=True)
    assert "raise_if" not in shown.render()
    written = module_of(shown.render("python"), tmp_path).function
    for version in (written, jax.jit(graphtool.autograph(function))):
        assert version(np.int32(5)) == 120
        with pytest.raises(RAISED, match="overflows"):
            jax.block_until_ready(version(np.int32(20)))


@pytest.mark.slow
@pytest.mark.parametrize("command", ["values", "bench --engine=jax-jit", "stats --profile"])
def test_commands_that_run_the_graph_tell_the_line(folder, command):
    body = textwrap.indent(FACTORIAL.replace("; ", "\n"), "    ")
    write("m.py", f"{HEADER}{body}\nsmall, large = (jnp.int32(5),), (jnp.int32(20),)\n", header="")
    words = [*command.split(), "m:f", "--autograph", "--inputs"]
    run(*words, "m:small")
    failed = run(*words, "m:large", status=2)
    assert "m.py:7, in f: a Python number overflows" in failed.stdout + failed.stderr


def test_a_librarys_arithmetic_on_a_python_number_is_checked(tmp_path):
    (tmp_path / "site-packages").mkdir()
    library = module_of("def square(n):\n    return n * n\n", tmp_path / "site-packages")
    graph = graphtool.trace_graph(lambda n: library.square(n), autograph=True)
    assert graph(3) == 9
    with pytest.raises(GraphtoolError, match="overflows"):
        graph(10**5)


def test_a_loop_that_outlives_its_conversion_is_refused():
    def make():
        def power(n):
            product = 1
            for _ in range(n):
                product *= 3
            return product

        return power

    with pytest.raises(GraphtoolError, match="after the converted call"):
        jax.jit(graphtool.autograph(make)())(40)


def expression(choose, depth):
    if not depth:
        return choose(["a", "b", "c", "a", "b", "i", "1", "-3", "7", "1000", "65536"])
    one, other = expression(choose, choose(range(depth))), expression(choose, choose(range(depth)))
    forms = ["{} + {}", "{} - {}", "{} * {}"] * 2 + ["{} // {}", "{} % {}", "{} ^ {}", "{} & {}", "{} >> {} % 40"]
    forms += ["{} << {} % 20", "{} ** ({} % 4)", "-{} + {}", "abs({}) - {}", "max({}, {})", "table[{} % 5] + {}"]
    return f"({choose(forms).format(one, other)})"


def statements(choose, depth, indent=""):
    for _ in range(choose([1, 2])):
        value, name = expression(choose, 2), choose("abc")
        blocks = [f"if {name} > {expression(choose, 1)}:", "for i in range(k):", "for i, _ in enumerate(rows):"]
        simple = [f"{name} = {value}", f"{name} += {expression(choose, 1)}", f"table[{name} % 5 - 1] += {value}"]
        line = choose(simple + blocks * depth)
        yield indent + line
        if line.endswith(":"):
            yield from statements(choose, depth - 1, indent + "    ")


def in_python(source, bits):
    """The function on Python's own ints, but that it raises once the result of any operator needs more bits."""

    def fitted(value):
        if not -(2 ** (bits - 1)) <= value < 2 ** (bits - 1):
            raise OverflowError
        return int(value)

    class Fitting(ast.NodeTransformer):
        def visit_BinOp(self, node):
            return ast.Call(ast.Name("fitted", ast.Load()), [self.generic_visit(node)], [])

        visit_UnaryOp = visit_BinOp

    plain = re.sub(r"(\S.*) \+= (.*)", r"\1 = \1 + \2", source).replace("np.arange(4)", "[0, 1, 2, 3]")
    scope = {"fitted": fitted, "abs": lambda value: fitted(abs(value))}
    exec(ast.unparse(Fitting().visit(ast.parse(plain))), scope)
    return scope["f"]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:this loop is unrolled", "ignore::RuntimeWarning")
def test_generated_loops_raise_exactly_where_pythons_numbers_do_not_fit(tmp_path):
    choose, outcomes = random.Random(int(os.environ.get("SEED", "0"))).choice, []
    for _ in range(int(os.environ.get("EXAMPLES", "15"))):
        body = ["c, i, table = 1, 0, np.arange(4)", *statements(choose, 2), "return a, b, c, table"]
        source = "import numpy as np\ndef f(a, b, k, rows):\n" + textwrap.indent("\n".join(body), "    ")
        graph = graphtool.trace_graph(module_of(source, tmp_path).f, autograph=True)
        for _ in range(8):
            a, b = (choose([0, 1, -1, 2, 5, -9, 300, 50_000, 2**31 - 1, -(2**31)]) for _ in "ab")
            arguments = a, b, choose([0, 1, 3, 9]), jnp.zeros(3)
            try:
                got = graph(*arguments)
            except (GraphtoolError, IndexError, ArithmeticError, ValueError) as error:
                is_refusal = ", in f: " not in str(error).partition("\n")[0]
                outcomes.append("refused" if is_refusal else "raised")
                if not is_refusal:
                    with pytest.raises((ArithmeticError, IndexError, ValueError)):
                        in_python(source, bits=32)(*arguments)
            else:
                wanted = in_python(source, bits=1000)(*arguments)
                assert [np.asarray(each).tolist() for each in got] == [np.asarray(each).tolist() for each in wanted], (
                    source
                )
                outcomes.append("agreed")
    print(collections.Counter(outcomes))
    assert outcomes.count("agreed") > len(outcomes) / 3 and "raised" in outcomes
