"""The lowering step: from JAX's `Traced` to its `Lowered`."""

import contextlib
from typing import Any

import jax

from graphtool.exporters import private
from graphtool.exporters.jax import layer_marks
from graphtool.exporters.jax.devices import devices_of
from graphtool.exporters.options import StageOptions


def lower(traced: Any, stage: StageOptions) -> Any:
    hardware = stage.hardware
    with contextlib.ExitStack() as stack:
        if hardware.chip or not stage.is_compiled:
            stack.enter_context(private.callbacks_for_any_platform())
        if hardware.chip or stage.is_compiled:
            stack.enter_context(jax.default_device(devices_of(hardware)[0]))
        return traced.lower(lowering_platforms=(hardware.platform,))


def lower_with_layers(traced: Any, stage: StageOptions) -> Any:
    """With each op's layers in its location. The result is in none of JAX's caches, so it may be changed."""
    # Lowering adds its own caller's frames to every op. In the Python API those are the user's, and were not traced.
    with layer_marks.shown_in_lowering(), private.tracebacks_ending_here():
        return lower(traced, stage)
