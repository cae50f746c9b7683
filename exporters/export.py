from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from graphtool.ir import Module

if TYPE_CHECKING:
    from graphtool.exporters.jax.traced_call import TracedCall


class Staged(NamedTuple):
    """A program at one stage, with the live objects that later steps need. It stays in the process that made it."""

    module: Module
    native: Callable[[], str]
    """The stage's own text can be far larger than the graph, so it is made on request."""
    call: "TracedCall | None" = None
    """The call that JAX traced."""
    compiled: Any = None
    """JAX's `Compiled`, for the finished program."""
    users_trace: Any = None
    """The `Traced` of the user's own `jit`, where that is what was lowered."""


class Export(NamedTuple):
    """A target as the commands get it."""

    module: Module
    native: str | None = None
    """The dialect's own text, where it was asked for and there is one."""
    python: str | None = None
    """The graph as a Python module, where it was asked for."""
    stages: Mapping[str, Module] = {}
    """For `--stage all`. The module is the first."""
