"""Change how JAX lowers a program."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from graphtool.exporters.private import frames
from graphtool.exporters.private.features import Feature
from graphtool.exporters.private.hooks import HookedCall, HookSteps, hooked
from graphtool.exporters.private.names import lookup, moved

_MLIR = "jax._src.interpreters.mlir"


@contextlib.contextmanager
def cached_lowerings_without_a_caller(feature: Feature) -> Iterator[None]:
    """JAX lowers equal equations once, and every copy would keep the first one's traceback before its own."""

    def user_context(call: HookedCall) -> HookSteps:
        # A kernel's locations are part of its payload.
        is_cached = frames.lowers_for_the_cache(call.caller.f_code)
        if is_cached and "jaxpr" not in call.caller.f_locals["eqn"].params and call["traceback"] is not None:
            call["traceback"] = lookup("jaxlib._jax", "Traceback")()
        yield

    with feature:
        frames.require_frames_of_lowering()
    with hooked(feature, "jax._src.source_info_util", "user_context", user_context):
        yield


@contextlib.contextmanager
def files_shown_in_locations(feature: Feature, names: Mapping[str, str]) -> Iterator[None]:
    """Lowering keeps the frames of these files, which it takes for JAX's own, under these names."""

    def file_of(call: HookedCall) -> HookSteps:
        yield
        return None if feature.is_lost else names.get(call["code"].co_filename)

    # What is lowered here must be neither taken from JAX's caches nor left in them.
    with hooked(feature, _MLIR, "_code_to_filename", file_of):
        try:
            _forget_lowerings()
            yield
        finally:
            _forget_lowerings()


def _forget_lowerings() -> None:
    with Feature("what JAX had cached"):
        lookup("jax._src.pjit", "_pjit_lower cache_clear")()
        lookup("jax._src.interpreters.pxla", "_cached_lowering_to_hlo cache_clear")()
        return
    lookup("jax", "clear_caches")()


def equations_lowered_as(feature: Feature, change: Callable[[Any], Any]) -> contextlib.AbstractContextManager[None]:
    """Each equation of each jaxpr that is lowered meanwhile is first put through `change`."""

    def lower(call: HookedCall) -> HookSteps:
        call["jaxpr"] = call["jaxpr"].replace(eqns=list(map(change, call["jaxpr"].eqns)))
        yield

    return hooked(feature, _MLIR, "jaxpr_subcomp", lower)


def callbacks_for_any_platform() -> contextlib.AbstractContextManager[None]:
    """Lowering a callback asks for the platform's backend, though any backend can hold one that never runs."""

    def get_backend(call: HookedCall) -> HookSteps:
        if backend := call["self"].backend:
            return backend
        yield

    return hooked(Feature("lowering a callback for another platform"), _MLIR, "ModuleContext get_backend", get_backend)


def donate(traced: Any, donated: tuple[bool, ...]) -> None:
    """As if `jit` had been given `donate_argnums`, which cannot name a part of an argument."""
    if len(getattr(traced, "_params", {}).get("donated_invars", ())) != len(donated):
        raise moved("Traced._params['donated_invars']")
    traced._params = traced._params | {"donated_invars": donated}


def drop_host_callbacks(lowered: Any) -> None:
    """A compiler with no device cannot take them, and would never call them."""
    arguments = getattr(getattr(lowered, "_lowering", None), "compile_args", {})
    if "host_callbacks" not in arguments:
        raise moved("Lowered._lowering.compile_args['host_callbacks']")
    arguments["host_callbacks"] = []
