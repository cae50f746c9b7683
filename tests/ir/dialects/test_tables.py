"""Every op that the installed JAX can write has a cost rule, or a stated reason for having none."""

import importlib
import re
import subprocess
import sys

import jaxlib._hlo
import pytest

from graphtool.ir.dialects.facts import Trait
from graphtool.ir.dialects.ops import facts_named

# In a process of its own, since other tests and other libraries define primitives too.
LIST_PRIMITIVES = """
import gc
import jax.ad_checkpoint, jax.custom_batching, jax.debug, jax.export, jax.ffi, jax.nn, jax.random
import jax.scipy.linalg, jax.scipy.special, jax.extend.core.primitives
import jax.experimental.checkify, jax.experimental.custom_partitioning, jax.experimental.pallas
from jax.extend.core import Primitive
print(*{each.name for each in gc.get_objects() if issubclass(type(each), Primitive)})
"""


def primitives():
    return subprocess.run(
        [sys.executable, "-c", LIST_PRIMITIVES], capture_output=True, text=True, check=True
    ).stdout.split()


def mlir_ops():
    modules = [importlib.import_module(f"jaxlib.mlir.dialects.{name}") for name in ("stablehlo", "chlo", "sdy")]
    return [op.OPERATION_NAME for module in modules for op in vars(module).values() if hasattr(op, "OPERATION_NAME")]


def opcodes():
    return [re.sub(r"\B(?=[A-Z])", "-", name[1:]).lower() for name in jaxlib._hlo.HloOpcode.__members__]


def is_accounted_for(op):
    facts = facts_named(op)
    return bool(facts.cost or facts.has(Trait.FREE) or facts.runs or facts.why_uncounted)


@pytest.mark.parametrize("listed", [primitives, mlir_ops, opcodes])
def test_an_op_has_a_rule_or_a_reason(listed):
    ops = listed()
    assert len(ops) > 100
    assert sorted(op for op in ops if not is_accounted_for(op)) == []


def test_an_op_in_no_table_is_not_accounted_for():
    assert not any(map(is_accounted_for, ["mystery", "stablehlo.mystery", "mystery-start"]))
