"""Read the module of a stage from a lowered or a compiled program, whether it came from a function or a file."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax

from graphtool.exporters.export import Staged
from graphtool.exporters.hlo.parser import parse_as_written
from graphtool.exporters.hlo.rewrites import has_unrecorded_work, with_origins_of_rewrites
from graphtool.exporters.jax.absent_chip import standing_in
from graphtool.exporters.jax.compiling import (
    compile_program,
    compile_with_assignment,
    figures_of,
    hlo_text,
    optimized_text,
)
from graphtool.exporters.jax.pass_dumps import text_at_pass
from graphtool.exporters.normalize import finish
from graphtool.exporters.normalize.naming import give_stable_names, provisional_name, rename
from graphtool.exporters.options import StageOptions
from graphtool.exporters.stablehlo.convert import convert_stablehlo
from graphtool.ir import Module
from graphtool.ir.placement import Mesh, Placement
from graphtool.ir.report import ModuleReport
from graphtool.ir.types import array_type, element_of
from graphtool.support.isolation import no_collection
from graphtool.usercode.frames import FrameMaker


class Known(NamedTuple):
    """What was known of a program before it was compiled. Any part may be left out."""

    inputs: Sequence[tuple[str, Any]] = ()
    """The name and the array, or the shape, of each."""
    output_names: Sequence[str] = ()
    meshes: tuple[Mesh, ...] = ()
    module: Module | None = None
    """The program itself, as a jaxpr or as StableHLO."""


def stage_of_lowered(lowered: Any, stage: StageOptions, frames: FrameMaker, known: Known) -> Staged:
    """`lowered` is JAX's `Lowered`, or a `LoweredFile`."""
    placement = Placement(known.meshes, None if stage.is_between_passes else False) if known.meshes else None
    if stage.name == "stablehlo":
        with no_collection():
            module = _with_names(convert_stablehlo(lowered.compiler_ir("stablehlo"), frames), known)
        staged = Staged(_with_symbolic_sizes(module, known), lambda: lowered.as_text(debug_info=True))
    elif stage.name == "hlo":
        staged = _stage_of_text(hlo_text(lowered), frames, known)
    elif known.meshes and not stage.is_between_passes:
        staged, placement = _partitioned(lowered, stage, frames, known)
    else:
        staged = _optimized(lowered, stage, frames, known)
    donated = tuple(each.donated for each in jax.tree.leaves(lowered.args_info))
    chip = standing_in().chip if stage.hardware.chip else None
    report = staged.module.report._replace(donated=donated, chip=chip, placement=placement)
    return staged._replace(module=staged.module._replace(report=report))


def stage_of_compiled(compiled: Any, frames: FrameMaker, known: Known, lowered: Any = None) -> Staged:
    """With `lowered`, the ops that XLA left with no metadata get that of the ops they were rewritten from."""
    text = optimized_text(compiled)
    with no_collection():
        module = parse_as_written(text, frames)
        if lowered is not None and has_unrecorded_work(module):
            module = with_origins_of_rewrites(module, parse_as_written(hlo_text(lowered), frames))
        module = _with_known_names(finish(module), known)
    return Staged(module._replace(report=ModuleReport(figures=figures_of(compiled))), lambda: text, compiled=compiled)


def native_text(lowered: Any, stage: StageOptions) -> str:
    """Of a second lowering of one program, whose passes are dumped apart from the first's."""
    if stage.name == "stablehlo":
        return str(lowered.as_text(debug_info=True))
    if stage.name == "hlo":
        return hlo_text(lowered)
    if stage.passes:
        return text_at_pass(lowered, stage.hardware, stage.passes, "native")
    return optimized_text(compile_program(lowered, stage.hardware))


def _optimized(lowered: Any, stage: StageOptions, frames: FrameMaker, known: Known) -> Staged:
    if stage.passes:
        # XLA's figures are of the finished program.
        return _stage_of_text(text_at_pass(lowered, stage.hardware, stage.passes), frames, known)
    compiled, assignment = compile_with_assignment(lowered, stage.hardware)
    staged = stage_of_compiled(compiled, frames, known, lowered)
    report = staged.module.report._replace(assignment=assignment)
    return staged._replace(module=staged.module._replace(report=report))


def _partitioned(lowered: Any, stage: StageOptions, frames: FrameMaker, known: Known) -> tuple[Staged, Placement]:
    from graphtool.exporters.jax.placing import CompilerListener, constraints_in, input_shardings

    listener = CompilerListener(known.meshes, stage.hardware.platform)
    with listener.listening():
        staged = _optimized(lowered, stage, frames, known)
    module = staged.module
    values: dict[str, Any] = {module.entry: {(): input_shardings(module, dict(known.inputs))}}
    constraints = constraints_in(known.module) if known.module else ()
    return staged, Placement(known.meshes, True, values, (), listener.rematerialisations(module), constraints)


def _stage_of_text(text: str, frames: FrameMaker, known: Known) -> Staged:
    with no_collection():
        return Staged(_with_known_names(finish(parse_as_written(text, frames)), known), lambda: text)


def _with_known_names(module: Module, known: Known) -> Module:
    module = _with_names(module, known)
    main = module.main._replace(output_names=tuple(known.output_names))
    return module._replace(computations=module.computations | {module.entry: main})


def _with_names(module: Module, known: Known) -> Module:
    """JAX lowers a function that uses refs without its arguments' names."""
    parameters = module.main.parameters
    sizes = [array_type("", leaf.shape) for _, leaf in known.inputs]
    if [(f"arg{i}", size) for i, size in enumerate(sizes)] != [
        (each.name, each.type.removeprefix(element_of(each.type))) for each in parameters
    ]:
        return module
    labelled = {
        each.name: provisional_name(name, each.name) for each, (name, _) in zip(parameters, known.inputs, strict=True)
    }
    same = {name: {each: each for each in own.names()} for name, own in module.computations.items()}
    same[module.entry] |= labelled
    return give_stable_names(rename(module, {name: name for name in same}, same))


def _with_symbolic_sizes(module: Module, known: Known) -> Module:
    """StableHLO writes every symbolic size as `?`. For the arguments we know better."""
    shapes = {name: leaf.shape for name, leaf in known.inputs}
    parameters = tuple(
        each._replace(type=array_type(element_of(each.type), shapes[each.name]))
        if "?" in each.type and len(shapes.get(each.name, ())) == each.type.count(",") + 1
        else each
        for each in module.main.parameters
    )
    return module._replace(
        computations=module.computations | {module.entry: module.main._replace(parameters=parameters)}
    )
