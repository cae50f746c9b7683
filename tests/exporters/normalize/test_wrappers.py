"""Inside a `jit` whose wrapper flattened its arguments, inputs keep the entry's paths."""

import equinox as eqx
import jax
import pytest

from graphtool.ir.calls import calls_in
from tests.helpers.flax import nnx
from tests.helpers.support import STAGES, f32, traced

WITH_CALLS = ["jaxpr", "stablehlo", "hlo"]
PARAMS = {"b": f32(4), "w": f32(3, 4)}


def flattening(function):
    def wrapper(params, x):
        leaves, tree = jax.tree.flatten((params, x))
        return jax.jit(lambda leaves: function(*jax.tree.unflatten(tree, leaves)))(leaves)

    return wrapper


def layer(params, x):
    return x @ params["w"] + params["b"]


def apply(model, x):
    return model(x)


WRAPPED = {
    "nnx": lambda: (nnx.jit(apply), nnx.Linear(3, 4, rngs=nnx.Rngs(0)), f32(3), ["model.bias", "model.kernel", "x"]),
    "equinox": lambda: (
        eqx.filter_jit(apply),
        eqx.nn.Linear(3, 4, key=jax.random.key(0)),
        f32(3),
        ["model.bias", "model.weight", "x"],
    ),
    "own": lambda: (flattening(layer), PARAMS, f32(3), ["params.b", "params.w", "x"]),
}


def names(computation):
    return sorted(each.name for each in computation.parameters)


def inside(module):
    return names(module.computations[calls_in(module.main)[0][1].computation])


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("wrapper", WRAPPED)
def test_inputs_have_their_paths_at_the_entry_and_inside(wrapper, stage):
    *call, paths = WRAPPED[wrapper]()
    module = traced(*call, stage=stage)
    assert names(module.main) == paths
    if stage in WITH_CALLS:
        assert inside(module) == paths


def test_a_part_of_an_argument_through_another_jit():
    @jax.jit
    def outer(renamed, x):
        return eqx.filter_jit(layer)(renamed["first"], x)

    module = traced(lambda params, x: outer(params, x), {"first": PARAMS, "second": PARAMS}, f32(3))
    assert "renamed.first.w" in inside(module)
    assert ["params.first.b", "params.first.w", "x"] in map(names, module.computations.values())


def test_calls_that_share_a_computation_must_agree():
    wrapped = eqx.filter_jit(layer)
    module = traced(lambda params, x, y: wrapped(params, x) + wrapped(params, y), PARAMS, f32(3), f32(3))
    assert set(inside(module)) & set(names(module.main)) == {"params.b", "params.w"}


@pytest.mark.parametrize(
    ("helper", "given", "expected"),
    [
        (lambda p: p["w"] + p["b"], lambda params: params["dense"], ["p.b", "p.w"]),
        (lambda gains: gains[0] * gains[1], lambda params: params["gains"], ["gains[0]", "gains[1]"]),
        (lambda pair: pair[0] + pair[1], lambda params: tuple(params["dense"].values()), ["pair[0]", "pair[1]"]),
    ],
)
@pytest.mark.parametrize("stage", WITH_CALLS)
def test_the_users_own_helper_keeps_its_names(helper, given, expected, stage):
    params = {"dense": PARAMS, "gains": [f32(4), f32(4)]}
    module = traced(lambda params: jax.jit(helper)(given(params)), params, stage=stage)
    assert inside(module) == (expected if stage == "jaxpr" else ["arg0", "arg1"])
