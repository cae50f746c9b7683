"""A file's program in the shape of JAX's `Lowered` and `Compiled`, so that it takes the same steps as a function."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from graphtool.errors import GraphtoolError, count, shorten
from graphtool.exporters import private
from graphtool.exporters.export import Export, Staged
from graphtool.exporters.jax.absent_chip import stand_in
from graphtool.exporters.jax.devices import devices_of
from graphtool.exporters.jax.stages import Known, stage_of_lowered
from graphtool.exporters.options import Hardware, StageOptions
from graphtool.exporters.stablehlo.convert import TEXT_BUFFER
from graphtool.ir import Module, lookup
from graphtool.ir.dialects.shardings import StatedShardings
from graphtool.usercode.frames import FrameMaker


class CompiledFile(NamedTuple):
    executable: Any

    def runtime_executable(self) -> Any:
        return self.executable

    def cost_analysis(self) -> Any:
        return private.cost_analysis(self.executable)

    def memory_analysis(self) -> Any:
        return private.memory_analysis(self.executable)


class LoweredFile:
    args_info = ()
    """What is donated is written in the module."""

    def __init__(self, source: Export, replicas: int, partitions: int, hardware: Hardware) -> None:
        assert source.native is not None
        text = private.stablehlo_from_hlo(source.native) if source.module.dialect == "hlo" else source.native
        self._module = private.mlir().Module.parse(text, private.mlir_context())
        _drop_places_in_the_text(self._module)
        if "sym_name" not in (attributes := self._module.operation.attributes):
            attributes["sym_name"] = private.mlir().StringAttr.get("main", self._module.context)
        # Shardy would drop the shardings of a file that was written for the partitioner before it.
        self._uses_shardy = "sdy." in source.native or not re.search(r"sharding ?= ?\"?\{", source.native)
        self._replicas, self._partitions, self._hardware = replicas, partitions, hardware

    def compiler_ir(self, dialect: str) -> Any:
        return private.hlo_computation(self._module) if dialect == "hlo" else self._module

    def compile(self, compiler_options: Mapping[str, Any] | None = None) -> CompiledFile:
        devices, needed = devices_of(self._hardware), self._replicas * self._partitions
        if len(devices) < needed:
            raise ValueError(f"it was lowered for {count(needed, 'device')}, and JAX finds {len(devices)}")
        return CompiledFile(
            private.compile_module(self._module, devices[:needed], self._replicas, self._uses_shardy, compiler_options)
        )


def stage_of_file(source: Export, file: str, replicas: int, partitions: int, stage: StageOptions) -> Staged:
    """For a worker process."""
    if stage.hardware.chip:
        stand_in(stage.hardware.chip)
    frames, stated = FrameMaker(is_dump=True), StatedShardings(source.module)
    known = Known((), source.module.main.output_names, stated.meshes if partitions > 1 else (), source.module)
    try:
        lowered = LoweredFile(source, replicas, partitions, stage.hardware)
        staged = stage_of_lowered(lowered, stage, frames, known)
    except (RuntimeError, ValueError, private.mlir().MLIRError) as error:
        reason = shorten(str(error).strip().partition("\n")[0], 300)
        where = stage.hardware.chip or stage.hardware.platform
        raise GraphtoolError(f"XLA cannot compile {file} for {where}: {reason}", "", str(error)) from None
    module = _with_stated_inputs(staged.module, source.module, stated)
    if known.meshes and stage.with_shardings and not stage.is_between_passes:
        from graphtool.exporters.jax.propagation import propagated

        module = propagated(module, LoweredFile(source, replicas, partitions, stage.hardware), stage, frames)
    return staged._replace(module=module)


def _with_stated_inputs(module: Module, source: Module, stated: StatedShardings) -> Module:
    """Newer XLA drops the inputs' shardings from the compiled program."""
    placement = module.report.placement
    if not (placement and placement.is_partitioned) or len(module.main.parameters) != len(source.main.parameters):
        return module
    inputs = {}
    for compiled, given in zip(module.main.parameters, source.main.parameters, strict=True):
        inputs[compiled.name] = stated.read(lookup(given.details, "sharding"), given.type)
    known = {name: leaves for name, leaves in inputs.items() if all(leaves)}
    placement = placement._replace(values={module.entry: {(): known}})
    return module._replace(report=module.report._replace(placement=placement))


def _drop_places_in_the_text(module: Any) -> None:
    """MLIR gives an op with no location its place in the text, which XLA would report as a source line."""
    ir = private.mlir()
    nowhere = ir.Location.unknown(module.context)

    def is_in_the_text(location: Any) -> bool:
        return str(location).startswith(f'loc("{TEXT_BUFFER}":')

    def visit(operation: Any) -> Any:
        if is_in_the_text(operation.location):
            operation.location = nowhere
        for region in operation.regions:
            for argument in (each for block in region for each in block.arguments):
                if is_in_the_text(argument.location):
                    argument.set_location(nowhere)
        return ir.WalkResult.ADVANCE

    module.operation.walk(visit)
