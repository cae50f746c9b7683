"""Find a private name, or say that it has moved."""

import importlib
from functools import cache, reduce
from typing import Any

from graphtool.errors import GraphtoolError


def lookup(module: str, name: str = "") -> Any:
    """`name` may be a class and its attribute, with a space between them."""
    found = _find(module, name)
    if found is None:
        raise moved(f"{module} {name}".strip().replace(" ", "."))
    return found


@cache
def _find(module: str, name: str) -> Any:
    try:
        return reduce(getattr, name.split(), importlib.import_module(module))
    except (ImportError, AttributeError):
        return None


def moved(name: str) -> GraphtoolError:
    return GraphtoolError(
        f"graphtool needs {name}, which JAX {_jax_version()} does not have",
        "Upgrade graphtool, or install an earlier JAX.",
    )


@cache
def _jax_version() -> str:
    from importlib.metadata import version

    return version("jax")
