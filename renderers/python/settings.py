"""The `with` statements that give a step the settings that it was traced under."""

import contextlib
from collections.abc import Iterator
from typing import Any

import jax
from jax.experimental import compute_on, xla_metadata

from graphtool.exporters.jax.settings import THREEFRY, changed_settings, may_draw
from graphtool.renderers.python.literals import NoSourceError, call, spell

IMPORTS = {name: f"from jax.experimental import {name}" for name in ("compute_on", "xla_metadata")}
_NAMESPACE = {"jax": jax, "compute_on": compute_on, "xla_metadata": xla_metadata}


def is_threefry_partitionable() -> bool:
    """For the written function as a whole."""
    return bool(jax.config.values["jax_threefry_partitionable"])


def managers_of(equation: Any) -> tuple[list[str], list[str]]:
    """An expression for each setting that has one, and the names of the others."""
    settings = dict(changed_settings(equation))
    if not is_threefry_partitionable() and may_draw(equation):
        if THREEFRY in settings:
            del settings[THREEFRY]
        else:
            settings[THREEFRY] = True
    managers, left_out = [], []
    for name, value in sorted(settings.items()):
        try:
            managers.append(_manager(name, value))
        except NoSourceError:
            left_out.append(name)
    return managers, left_out


def _manager(name: str, value: Any) -> str:
    if name == "xla_metadata":
        return f"xla_metadata.set_xla_metadata(**{spell(dict(value))})"
    # Where `compute_on` wraps a function, it no longer is a context manager.
    if name == "compute_type" and hasattr(compute_on, "compute_on2"):
        return call("compute_on.compute_on", spell(value))
    if isinstance(value, bool) and name in vars(jax):
        return call(f"jax.{name}", spell(value))
    raise NoSourceError(name)


@contextlib.contextmanager
def as_written(equation: Any) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for manager in managers_of(equation)[0]:
            stack.enter_context(eval(manager, dict(_NAMESPACE)))
        yield
