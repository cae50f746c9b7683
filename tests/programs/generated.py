"""Hypothesis strategies: JAX programs as source text, and modules of arbitrary structure and names."""

from hypothesis import strategies as st

from graphtool.exporters.normalize import finish
from graphtool.exporters.normalize.naming import provisional_name
from graphtool.ir import Binding, Call, Computation, Literal, Module, Node, Origin, Value

_EXPRESSIONS = [
    "jnp.sin({0})",
    "{0} + {1}",
    "{0} - {1}",
    "{0} * {k}.5",
    "jnp.where({0} > {1}, {0}, {k}.0)",
    "{0} / {1}.sum()",
    "jnp.outer({0}, {1}) @ {0}",
    "{0}[::-1] + jnp.cumsum({1})",
    "jax.nn.relu({0})",
    "{0}.at[1].set({1}[0])",
]
_NESTING = [
    "jax.jit({f})({0}, {1})",
    "jax.checkpoint({f})({0}, {1})",
    "jax.named_scope('s{k}')({f})({0}, {1})",
    "jax.lax.scan(lambda c, _: ({f}(c, {1}), None), {0}, None, length={k})[0]",
    "jax.lax.cond({0}[0] > 0, {f}, lambda a, b: b, {0}, {1})",
    "jax.grad(lambda v: {f}(v, {1}).sum())({0})",
]


@st.composite
def _function(draw, name, depth):
    lines, values = [], ["a", "b"]
    for number in range(draw(st.integers(1, 5))):
        nests = depth < 2 and draw(st.booleans())
        if nests:
            lines += draw(_function(f"{name}{number}", depth + 1))
        operands = draw(st.sampled_from(values[::-1])), draw(st.sampled_from(values))
        template = draw(st.sampled_from(_NESTING if nests else _EXPRESSIONS))
        lines.append(f"v{number} = " + template.format(*operands, f=f"{name}{number}", k=draw(st.integers(2, 4))))
        values.append(f"v{number}")
    return [f"def {name}(a, b):", *(f"    {line}" for line in [*lines, f"return {values[-1]}"])]


def sources():
    """Each defines `f(a, b)` on two f32[3]."""
    return _function("f", 0).map("\n".join)


def compiled(source):
    namespace = {}
    exec(compile("import jax, jax.numpy as jnp\n" + source, "generated.py", "exec"), namespace)
    return namespace["f"]


awkward = st.text(
    alphabet=st.sampled_from(list("ab1 ,:=(){}[]<>@#\"'`\\/\n\t%*.-é名\u2028\x00")), min_size=1, max_size=6
)
_plain = st.sampled_from(["add", "neg", "with", "trips", "weak", "output", "scope", "end", "f32[2]", "(f32[], i32[3])"])


@st.composite
def modules(draw, words=awkward | _plain, most_nodes=6):
    pairs = st.dictionaries(words, words, max_size=2).map(lambda each: tuple(sorted(each.items())))
    details = st.dictionaries(st.sampled_from(["layout", "sharding"]), words, max_size=1).map(
        lambda each: tuple(each.items())
    )
    computations = {}
    for position in range(draw(st.integers(1, 3))):
        parameters = [
            Value(provisional_name(draw(words), i), draw(words), draw(details)) for i in range(draw(st.integers(1, 3)))
        ]
        values, nodes = [each.name for each in parameters], []
        for number in range(draw(st.integers(0, most_nodes))):
            operand = st.sampled_from(values[::-1]) | st.builds(Literal, words, words, st.booleans())
            operands = tuple(draw(st.lists(operand, max_size=3)))
            results = tuple(
                Value(f"{number}#{i}", draw(words), draw(details))
                for i in range(draw(st.sampled_from([1, 1, 1, 0, 2])))
            )
            calls = []
            for callee in (
                draw(st.lists(st.sampled_from(list(computations.values())), max_size=2)) if computations else ()
            ):
                binding = st.builds(
                    Binding, st.integers(0, max(0, len(operands) - 1)), st.sampled_from(["plain", "slice"])
                )
                bindings = draw(st.lists(binding, max_size=len(callee.parameters) if operands else 0))
                role = draw(st.sampled_from(["call", "body", "branch", "reducer"]) | words)
                calls.append(Call(role, callee.name, tuple(bindings), draw(st.just("") | words)))
            origin = Origin(
                tuple(draw(st.lists(words, max_size=2))), draw(st.sampled_from(["", "forward", "backward"]))
            )
            after = draw(st.lists(st.sampled_from([node.name for node in nodes]), max_size=1)) if nodes else []
            effects, trips = tuple(draw(st.lists(words, max_size=1))), draw(st.none() | st.integers(0, 9))
            nodes.append(
                Node(
                    str(number),
                    draw(words),
                    operands,
                    results,
                    draw(pairs),
                    tuple(calls),
                    origin,
                    "",
                    effects,
                    tuple(after),
                    trips,
                )
            )
            values += [result.name for result in results]
        outputs = tuple(draw(st.lists(st.sampled_from(values[::-1]), max_size=3)))
        names = tuple(draw(words) for _ in range(draw(st.sampled_from([0, len(outputs), 4]))))
        computations[f"c{position}"] = Computation(
            f"c{position}", tuple(parameters), tuple(nodes), outputs, names, draw(pairs)
        )
    return finish(Module(draw(words), "jaxpr", f"c{len(computations) - 1}", computations, draw(pairs)))
