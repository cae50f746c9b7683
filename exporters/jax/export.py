"""Take a function to the stage that was asked for."""

import contextlib
import os
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.extend import source_info_util

from graphtool.control_flow import faults
from graphtool.errors import GraphtoolError
from graphtool.exporters import constants, private
from graphtool.exporters.export import Export
from graphtool.exporters.jax import layer_marks, native
from graphtool.exporters.jax.arguments import abstract_arguments
from graphtool.exporters.jax.configuration import configured, configured_as
from graphtool.exporters.jax.convert import convert_jaxpr
from graphtool.exporters.jax.donation import donated_inputs
from graphtool.exporters.jax.exact import ExactWriter, exact_attribute
from graphtool.exporters.jax.fingerprints import fingerprints
from graphtool.exporters.jax.inputs import evaluate_inputs
from graphtool.exporters.jax.interface import with_interface
from graphtool.exporters.jax.lowering import Staged, lower
from graphtool.exporters.jax.parameters import ParameterWriter, callbacks_in, sequence
from graphtool.exporters.jax.tracing import Trace, is_array, is_jitted, trace
from graphtool.exporters.normalize.wrappers import flattened_functions, with_real_paths
from graphtool.ir import Module
from graphtool.ir.dialects.annotations import CALLBACK_CODE, DONATED_INPUTS, TRACED_CALLS
from graphtool.ir.dialects.attributes import HOST_CALLBACKS
from graphtool.ir.dialects.concealing import text_digest
from graphtool.ir.placement import Mesh, Placement
from graphtool.support.isolation import no_collection
from graphtool.usercode.binding import Argument, call_with
from graphtool.usercode.calling import calling
from graphtool.usercode.frames import OWN_FOLDERS, FrameMaker
from graphtool.usercode.shapes import is_wide
from graphtool.usercode.trace_options import TraceOptions


class TracedCall(NamedTuple):
    """A module, and what the formats that need the trace itself are made from."""

    module: Module
    native: Callable[[], str]
    """The stage's own text can be far larger than the graph, so it is made on request."""
    traced: Any
    function: Callable[..., Any]
    name: str
    arguments: Sequence[Argument]
    options: TraceOptions
    frames: FrameMaker
    settings: dict[str, Any]

    def as_traced(self) -> contextlib.AbstractContextManager[None]:
        """Puts JAX's settings back to what they were while tracing."""
        return configured_as(self.settings)

    def export(self) -> Export:
        native = self.native() if self.options.keep_native else None
        python = self.options.write_python(self) if self.options.write_python else None
        return Export(self.module, native, python)


_USUAL_DEVICES = {"tpu": "TPU v5 lite", "cuda": "NVIDIA H100 80GB HBM3"}

for _folder in OWN_FOLDERS:
    source_info_util.register_exclusion(_folder)


def export_target(
    function: Callable[..., Any], name: str, inputs: Any, options: TraceOptions, frames: FrameMaker
) -> Export:
    """For a worker process, where `inputs` is what `--inputs` named."""
    if options.devices and len(jax.devices()) < options.devices:
        raise GraphtoolError(f"--devices {options.devices} was asked for, but JAX has only {len(jax.devices())}")
    evaluate = options.profiler.real_inputs if options.profiler else evaluate_inputs
    positional, named = evaluate(inputs, options.inputs) if options.inputs else ([], [])
    # A cached inner jit would keep the source lines of an earlier trace.
    jax.clear_caches()
    return trace_call(function, name, positional, named, options, frames).export()


def trace_call(
    function: Callable[..., Any],
    name: str,
    positional: Sequence[Any],
    named: Sequence[tuple[str, Any]],
    options: TraceOptions,
    frames: FrameMaker,
) -> TracedCall:
    arguments = abstract_arguments(function, name, positional, named, options)
    _require_stage(arguments, options)
    if options.autograph:
        from graphtool.control_flow.functions import autograph

        function = autograph(function, frames, _numpy_types(arguments, options))
    will_run = options.will_run or options.profiler or options.write_python
    with configured(_settings(arguments, options, frames.root)), faults.checking(bool(will_run)):
        settings = dict(jax.config.values)
        try:
            staged, traced = _to_stage(function, name, arguments, options, frames)
        except (ValueError, RuntimeError) as error:
            if options.platform not in _USUAL_DEVICES or not re.search("TPU device kind|AbstractDevice", str(error)):
                raise
            kind = _USUAL_DEVICES[options.platform]
            print(f"Note: a kernel depends on the kind of device, so this is lowered for {kind}.", file=sys.stderr)
            device = jax.sharding.AbstractDevice(kind, 1, options.platform)
            with jax.sharding.use_abstract_mesh(jax.sharding.AbstractMesh((), (), abstract_device=device)):
                staged, traced = _to_stage(function, name, arguments, options, frames)

    module = with_interface(staged.module, traced)._replace(name=name, producer=f"jax {jax.__version__}")
    return TracedCall(module, staged.native, traced.traced, function, name, arguments, options, frames, settings)


def _to_stage(
    function: Callable[..., Any], name: str, arguments: Sequence[Argument], options: TraceOptions, frames: FrameMaker
) -> tuple[Staged, Trace]:
    needs_lowering = options.stage != "jaxpr" or options.with_shardings
    with layer_marks.recording(frames, name):
        with calling(function, {each.name: each.value for each in arguments}, frames):
            traced = trace(function, name, arguments, options.transforms, options.simplify)
        to_lower = _as_jitted(function, arguments, traced, options) if needs_lowering else None
    with no_collection():
        module = convert_jaxpr(traced.traced.jaxpr, traced.inputs, traced.output_names, frames)
        flattened = flattened_functions(module)
        module = with_real_paths(module, flattened)
    meshes = _meshes(traced, options)
    if options.stage == "jaxpr":
        module = _with_donation(module, traced) if options.simplify else module
        staged = Staged(module, lambda: native.jaxpr_text(traced.traced.jaxpr))
        staged = _with_placement(staged, Placement(meshes)) if meshes else staged
    else:
        attributes = _callback_attributes(traced.traced.jaxpr, frames)
        donated = donated_inputs(traced.unsimplified)
        if to_lower is traced.traced and any(donated):
            private.donate(to_lower, donated)
        attributes += _traced_calls(module, traced)
        staged = _lower_on(meshes, to_lower, traced, options, frames)
        module = staged.module._replace(attributes=(*staged.module.attributes, *attributes))
        with no_collection():
            staged = staged._replace(module=with_real_paths(module, flattened))
    if meshes and options.with_shardings and not options.pass_:
        from graphtool.exporters.jax.propagation import propagate

        staged = _with_placement(staged, propagate(staged.module, to_lower, traced.traced.jaxpr, options, frames))
    if options.profiler and staged.compiled:
        users_trace = None if to_lower is traced.traced else to_lower
        staged = staged._replace(module=options.profiler.timed(staged.module, staged.compiled, users_trace, arguments))
    return staged, traced


def _with_donation(module: Module, traced: Trace) -> Module:
    positions = [position for position, is_donated in enumerate(donated_inputs(traced.unsimplified)) if is_donated]
    return module._replace(attributes=(*module.attributes, (DONATED_INPUTS, str(positions)))) if positions else module


def _meshes(traced: Trace, options: TraceOptions) -> tuple[Mesh, ...]:
    """Only the compiled program forgets them."""
    if not (options.with_shardings or (options.stage == "optimized" and len(jax.devices(options.platform)) > 1)):
        return ()
    from graphtool.exporters.jax.placing import meshes_in

    return meshes_in(traced)


def _lower_on(
    meshes: tuple[Mesh, ...], to_lower: Any, traced: Trace, options: TraceOptions, frames: FrameMaker
) -> Staged:
    if not meshes:
        return lower(to_lower, traced, options, frames)
    if options.stage != "optimized" or options.pass_:
        placement = Placement(meshes, is_partitioned=None if options.pass_ else False)
        return _with_placement(lower(to_lower, traced, options, frames), placement)
    from graphtool.exporters.jax.placing import Listener, input_shardings

    listener = Listener(meshes, options.platform)
    with listener.listening():
        staged = lower(to_lower, traced, options, frames)
    module = staged.module
    values: dict[str, Any] = {module.entry: {(): input_shardings(module, traced)}}
    return _with_placement(staged, Placement(meshes, True, values, (), listener.rematerialisations(module)))


def _with_placement(staged: Staged, placement: Placement) -> Staged:
    return staged._replace(module=staged.module._replace(report=staged.module.report._replace(placement=placement)))


def _traced_calls(module: Module, traced: Trace) -> list[tuple[str, str]]:
    from graphtool.analyses.cost.traced_calls import record_of

    with no_collection():
        record = record_of(with_interface(module, traced))
    return [(TRACED_CALLS, record)] if record else []


def _callback_attributes(program: Any, frames: FrameMaker) -> list[tuple[str, str]]:
    if not (callbacks := callbacks_in(program)):
        return []
    text = sequence([ParameterWriter().write(each, "") for _, each in callbacks])
    exact = sequence([ExactWriter(equation).write(_with_statics(equation, each), "") for equation, each in callbacks])
    attributes = [(HOST_CALLBACKS, constants.abridged(text)), *exact_attribute(HOST_CALLBACKS, exact, text)]
    if code := [found for equation, _ in callbacks for _, found in fingerprints(equation, frames.is_users)]:
        attributes.append((CALLBACK_CODE, text_digest(" ".join(code))))
    return attributes


def _with_statics(equation: Any, callback: Any) -> Any:
    """What a print is given that is no array goes to the host with its format string."""
    statics = equation.params.get("static_args")
    return (callback, statics) if statics else callback


def _arrays(arguments: Sequence[Argument]) -> list[Any]:
    return [leaf for argument in arguments for leaf in jax.tree.leaves(argument.value) if is_array(leaf)]


def _numpy_types(arguments: Sequence[Argument], options: TraceOptions) -> set[Any]:
    is_numpy_code = options.framework == "numpy"
    return {each.dtype for each in _arrays(arguments) if is_numpy_code or isinstance(each, (np.ndarray, np.generic))}


def _require_stage(arguments: Sequence[Argument], options: TraceOptions) -> None:
    if options.stage in ("hlo", "optimized"):
        for size in (size for array in _arrays(arguments) for size in array.shape):
            if jax.export.is_symbolic_dim(size):
                problem = f"the symbolic size {size} has no {options.stage} form"
                raise GraphtoolError(problem, "Give it a number, or use --stage jaxpr or stablehlo.")
    if options.stage == "optimized":
        try:
            jax.devices(options.platform)
        except RuntimeError:
            # JAX would compile for the CPU instead, and say nothing.
            problem = f"--stage optimized needs a real {options.platform} device, and JAX finds none here"
            raise GraphtoolError(problem, "--stage hlo and stablehlo lower for it with no device.") from None


def _settings(arguments: Sequence[Argument], options: TraceOptions, root: str) -> dict[str, Any]:
    folders = f"{re.escape(root + os.sep)}(?!.*-packages.)|.*.(?=(site|dist)-packages.)"
    settings = {
        # Newer JAX turns a large constant into a hidden argument, where a change to it would go unseen.
        "jax_embedded_constants_max_bytes": sys.maxsize,
        # A cached executable has the source lines of whichever program compiled it.
        "jax_enable_compilation_cache": False,
        "jax_traceback_in_locations_limit": -1,
        # A Pallas kernel's payload holds paths that cannot be mended afterwards.
        "jax_hlo_source_file_canonicalization_regex": f"^(?:{folders})",
        "jax_disable_jit": False,
    }
    if options.stage == "optimized" and not options.chip:
        settings["jax_default_device"] = jax.devices(options.platform)[0]
    wide = next((array.dtype for array in _arrays(arguments) if is_wide(str(array.dtype))), None)
    if wide is not None and not jax.config.values["jax_enable_x64"]:
        print(f"Note: an input is {wide}, so this is traced with x64 on.", file=sys.stderr)
        settings["jax_enable_x64"] = True
    return settings


def _as_jitted(function: Any, arguments: Sequence[Argument], wrapped: Trace, options: TraceOptions) -> Any:
    """A function that the user jitted lowers as itself: inside another jit it would lose donation and shardings."""
    if is_jitted(function) and not (options.transforms or options.simplify):
        return call_with(function.trace, arguments)
    return wrapped.traced
