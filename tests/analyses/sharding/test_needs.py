"""What forces a collective, and which input it gathers."""

import inspect
import json

import jax
import jax.numpy as jnp
import pytest
from jax import lax

from graphtool.analyses.stats import Stats
from graphtool.renderers.reports.stats import stats_json, stats_text
from tests.helpers.support import parsed, traced

MESH = jax.make_mesh((4,), ("d",), axis_types=(jax.sharding.AxisType.Auto,))


def over(*axes):
    return jax.NamedSharding(MESH, jax.P(*axes))


def rows(*shape):
    return jax.ShapeDtypeStruct(shape, "float32", sharding=over("d"))


def report(module):
    return json.loads(stats_json(Stats(module)))


def ranked(x):
    x = jax.nn.softmax(x)
    x = x.reshape(32, 2, 4, 64)
    return lax.top_k(x, 4)[0]  # needs it


def constrained(x):
    x = jnp.tanh(x[:, 0])
    x = lax.with_sharding_constraint(x, over())  # needs it
    x = jnp.sin(x)
    return x @ x.T


def cast_and_constrained(x):
    x = x.astype("float16")
    x = lax.with_sharding_constraint(x, over())  # needs it
    return jnp.einsum("abc,dbc->ad", x, x)


def constrained_input(x):
    x = lax.with_sharding_constraint(x, over())  # needs it
    return jnp.einsum("abc,dbc->ad", x, x)


def constrained_as_it_is(x):
    x = lax.with_sharding_constraint(jnp.tanh(x), over("d"))
    return lax.top_k(x, 4)[0]  # needs it


def summed(x):
    total = jnp.tanh(x).sum()  # needs it
    return jnp.sin(total)


def written_by_hand(x):
    def body(x):
        whole = lax.all_gather(x, "d", tiled=True)  # needs it
        return jnp.sort(whole)

    return jax.shard_map(body, mesh=MESH, in_specs=jax.P("d"), out_specs=jax.P("d"))(x)


@pytest.mark.parametrize(
    "function",
    [ranked, constrained, cast_and_constrained, constrained_input, constrained_as_it_is, summed, written_by_hand],
)
def test_the_line_that_needs_it(function):
    lines, start = inspect.getsourcelines(function)
    (marked,) = [start + number for number, line in enumerate(lines) if "# needs it" in line]
    (found,) = report(traced(function, rows(32, 8, 64), stage="optimized"))["collectives"]
    assert found["needed_by"]["line"] == marked


def test_no_op_needs_a_gather_of_the_result():
    (found,) = report(traced(jax.jit(lambda x: jnp.tanh(x), out_shardings=over()), rows(32, 8), stage="optimized"))[
        "collectives"
    ]
    assert found["needed_by"] is None


def test_a_weight_that_is_cast_first_is_named_as_itself():
    def layer(p, x):
        p = jax.tree.map(lambda each: each.astype("float16"), p)
        return (x.astype("float16") * p["gain"]) @ p["kernel"]

    kernel, gain = report(traced(layer, {"gain": rows(64), "kernel": rows(64, 64)}, rows(4096, 64), stage="optimized"))[
        "collectives"
    ]
    assert (kernel["inputs"], gain["inputs"]) == (["p.kernel"], ["p.gain"])
    assert "gain" not in kernel["name"] and "kernel" not in gain["name"]


MERGED = """HloModule m, is_scheduled=true, num_partitions=4
ENTRY main {
  k = f32[16,64] parameter(0), metadata={op_name="p['kernel']"}
  g = f32[16] parameter(1), metadata={op_name="p['gain']"}
  x = f32[8,64] parameter(2), metadata={op_name="x"}
  both = (f32[64,64], f32[64]) all-gather(k, g), dimensions={0}, replica_groups={{0,1,2,3}}, metadata={op_name="jit(f)/mul" source_file="m.py" source_line=1}
  kernel = f32[64,64] get-tuple-element(both), index=0
  gain = f32[64] get-tuple-element(both), index=1
  wide = f32[8,64] broadcast(gain), dimensions={1}
  scaled = f32[8,64] multiply(x, wide), metadata={op_name="jit(f)/mul" source_file="m.py" source_line=1}
  ROOT y = f32[8,64] dot(scaled, kernel), lhs_contracting_dims={1}, rhs_contracting_dims={0}, metadata={op_name="jit(f)/dot_general" source_file="m.py" source_line=2}
}"""  # noqa: E501


def test_each_part_of_a_merged_gather_has_its_own_weight_and_line():
    module = parsed(MERGED)
    found = report(module)
    parts = [(each["inputs"], each["needed_by"]["line"]) for each in found["collectives"]]
    assert parts == [(["p.kernel"], 2), (["p.gain"], 1)]
    assert module.main.nodes[0].name == "all-gather"
    (kernel,) = [each for each in found["live_at_peak"] if each["type"] == "f32[64,64]"]
    assert (kernel["input"], kernel["line"]) == ("p.kernel", None)


def test_the_text_gives_the_line_where_it_is_another():
    assert "needed by test_needs.py:" in stats_text(Stats(traced(constrained, rows(32, 8, 64), stage="optimized")), ".")
