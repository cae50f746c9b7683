"""Take a traced function to StableHLO, HLO or the optimised program."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax

from graphtool.exporters import private
from graphtool.exporters.jax import layer_marks, native
from graphtool.exporters.jax.compiling import compile_lowered, lowered_for, report_on, with_executable
from graphtool.exporters.jax.configuration import configured_as
from graphtool.exporters.jax.tracing import Trace
from graphtool.exporters.normalize.naming import give_stable_names, provisional_name, rename
from graphtool.ir import Module
from graphtool.ir.report import Report
from graphtool.ir.types import array_type, element_of
from graphtool.support.isolation import no_collection
from graphtool.usercode.frames import LAYERS_FILE, FrameMaker
from graphtool.usercode.trace_options import TraceOptions


class Staged(NamedTuple):
    module: Module
    native: Callable[[], str]
    compiled: Any = None
    """JAX's executable, at the stage `optimized`."""


def lower(traced: Any, names: Trace, options: TraceOptions, frames: FrameMaker) -> Staged:
    # They compile their patterns on import, and a jaxpr needs neither.
    from graphtool.exporters.hlo.parser import parse_hlo
    from graphtool.exporters.stablehlo.convert import convert_stablehlo

    settings = dict(jax.config.values)

    def own_text() -> str:
        """Lowered again, since the text must not have the marks of layers."""
        with configured_as(settings):
            lowered = lowered_for(traced, options)
            is_mlir = options.stage == "stablehlo"
            text = lowered.as_text(debug_info=True) if is_mlir else _hlo_of(lowered, options, "unmarked")[0]
        return native.with_portable_paths(text, frames)

    # Lowering adds its own caller's frames to every op. In the Python API those are the user's, and were not traced.
    with layer_marks.shown_in_lowering(), private.tracebacks_ending_here():
        lowered = lowered_for(traced, options)
    if options.stage == "stablehlo":
        with no_collection():
            module = _with_names(convert_stablehlo(lowered.compiler_ir("stablehlo"), frames), names)
            return Staged(_with_symbolic_sizes(module, names)._replace(report=report_on(lowered, options)), own_text)
    text, report, compiled = _hlo_of(lowered, options)
    with no_collection():
        module = _with_names(parse_hlo(text, f"the {options.stage} text", frames).module, names)
    main = module.main._replace(output_names=tuple(names.output_names))
    module = module._replace(computations=module.computations | {module.entry: main}, report=report)
    return Staged(
        module, own_text if LAYERS_FILE in text else lambda: native.with_portable_paths(text, frames), compiled
    )


def _hlo_of(lowered: Any, options: TraceOptions, version: str = "") -> tuple[str, Report, Any]:
    if not options.text_at_pass:
        return with_executable(lowered, options)
    text = options.text_at_pass(partial(compile_lowered, lowered, options), options, version)
    # XLA's figures are of the finished program.
    return text, report_on(lowered, options), None


def _with_names(module: Module, names: Trace) -> Module:
    """JAX lowers a function that uses refs without its arguments' names."""
    parameters = module.main.parameters
    sizes = [array_type("", leaf.shape) for _, leaf in names.inputs]
    if [(f"arg{i}", size) for i, size in enumerate(sizes)] != [
        (each.name, each.type.removeprefix(element_of(each.type))) for each in parameters
    ]:
        return module
    labelled = {
        each.name: provisional_name(name, each.name) for each, (name, _) in zip(parameters, names.inputs, strict=True)
    }
    same = {name: {each: each for each in own.names()} for name, own in module.computations.items()}
    same[module.entry] |= labelled
    return give_stable_names(rename(module, {name: name for name in same}, same))


def _with_symbolic_sizes(module: Module, names: Trace) -> Module:
    """StableHLO writes every symbolic size as `?`. For the arguments we know better."""
    shapes = {name: leaf.shape for name, leaf in names.inputs}
    parameters = tuple(
        each._replace(type=array_type(element_of(each.type), shapes[each.name]))
        if "?" in each.type and len(shapes.get(each.name, ())) == each.type.count(",") + 1
        else each
        for each in module.main.parameters
    )
    return module._replace(
        computations=module.computations | {module.entry: module.main._replace(parameters=parameters)}
    )
