"""Take each private name that an export uses away in turn, and then make each fail. JAX itself still has them all."""

import functools
import inspect

import jax
import jax.numpy as jnp
import pytest

from graphtool.exporters.jax import settings
from graphtool.exporters.jax.promotions import promotions_in_scope
from graphtool.exporters.private import features, hooks, names
from tests.helpers.support import f32, nodes, op_counts, traced
from tests.programs import spread

FIND = names._find


def layer(x):
    with jax.named_scope("scope"):
        return jnp.sin(x.astype("bfloat16") * x)


def export(**options):
    """The module, and how often the user's function ran."""
    runs = []

    def model(x):
        runs.append(1)
        return layer(jax.jit(lambda x: layer(x))(jax.checkpoint(lambda x: layer(x))(x))).sum()

    settings._changed_in.cache_clear()
    with promotions_in_scope("promoted"):
        return traced(jax.grad(model), f32(3), **options), len(runs)


def paths(module):
    return [tuple(each.name for each in node.origin.layers) for node in nodes(module)]


def arithmetic(module):
    return {op: number for op, number in op_counts(module).items() if op != "jit"}


def names_used(monkeypatch, options):
    used = set()
    with monkeypatch.context() as patch:
        patch.setattr(names, "_find", lambda *name: used.add(name) or FIND(*name))
        module, _ = export(**options)
    # The others are public, or whole modules whose names are tried one by one.
    return module, sorted(name for name in used if "._" in name[0] and name[1])


def with_another_signature(found):
    return (lambda *, unknown: None) if inspect.isroutine(found) else found


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"simplify": True}, {"stage": "stablehlo"}], ids=str)
@pytest.mark.parametrize("change", [lambda _: None, with_another_signature], ids=["gone", "changed"])
def test_the_graph_is_whole_without_any_one_name(change, options, monkeypatch, capsys):
    whole, used = names_used(monkeypatch, options)
    assert len(used) > 15 and not capsys.readouterr().err

    def find(moved, *name):
        return change(FIND(*name)) if name == moved else FIND(*name)

    for name in used:
        monkeypatch.setattr(names, "_find", functools.partial(find, name))
        features._noted.clear()
        module, runs = export(**options)
        notes = capsys.readouterr().err.splitlines()
        assert runs == 1 and arithmetic(module) == arithmetic(whole), name
        assert all(each.startswith("Note: ") for each in notes) and len(notes) <= 2, name
        assert notes or (change is with_another_signature and paths(module) == paths(whole)), name
    settings._changed_in.cache_clear()


@pytest.mark.parametrize("stage", ["jaxpr", "stablehlo"])
def test_the_graph_is_whole_if_no_hook_finds_its_arguments(stage, monkeypatch, capsys):
    whole, _ = export(stage=stage)
    monkeypatch.setattr(hooks, "_positions_in", lambda _: {})
    module, runs = export(stage=stage)
    assert runs == 1 and op_counts(module) == op_counts(whole)
    assert "Note: findings of upcasts may be missing: graphtool needs the parameter operand" in capsys.readouterr().err


def test_shardings_are_not_guessed_without_their_hook(monkeypatch, capsys):
    monkeypatch.setattr(names, "_find", lambda *name: None if name[1] == "jaxpr_subcomp" else FIND(*name))
    module = traced(spread.layered, *spread.layered_inputs(), with_shardings=True)
    assert module.report.placement.meshes and not module.report.placement.values
    assert capsys.readouterr().err.startswith("Note: propagated shardings may be missing")
