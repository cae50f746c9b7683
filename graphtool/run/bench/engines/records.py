"""What a worker reports of its timings. The command reads these without importing JAX."""

from dataclasses import dataclass
from typing import Any

# In the order of preparing them. All but the last start by emptying JAX's caches, so those that need none go first.
ENGINES = ("numpy", "numba", "autograph", "jax-jit", "jax-eager")


@dataclass(frozen=True)
class BenchMachine:
    device: str
    async_dispatch: bool | None
    """Whether the CPU may run a call on another thread. None for any other device."""
    versions: dict[str, str]


@dataclass(frozen=True)
class CallResults:
    """A call's results and the state that it changed, as NumPy arrays."""

    arrays: dict[str, Any]
    types: tuple[str, ...]
    epsilon: float
    """That of the coarsest float that went in or came out."""


@dataclass
class Setup:
    """The work that comes before the timed calls. None is for a step that an engine does not have."""

    trace_s: float | None = None
    compile_s: float | None = None
    transfer_s: float | None = None
    first_call_s: float | None = None
    may_be_async: bool = False
    """It is large enough for JAX to hand it to another thread, which raises the floor."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Batch:
    seconds: float
    """The median of its calls."""
    calls: int
    has_compiled: bool
