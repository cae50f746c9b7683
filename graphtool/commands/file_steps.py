"""Take a program that was read from a file to a later stage. XLA runs in a worker, since broken input can abort it."""

import dataclasses
import math
import re

from graphtool.errors import GraphtoolError
from graphtool.exporters.chips.compilers import environment_for_hardware
from graphtool.exporters.export import Export
from graphtool.exporters.files.export import stage_of
from graphtool.exporters.hlo import elision
from graphtool.exporters.options import StageOptions
from graphtool.ir import lookup
from graphtool.ir.dialects.meshes import device_count, meshes_of, numbers_in
from graphtool.limits import MAX_DEVICES
from graphtool.support.isolation import Worker, WorkerDiedError


def compile_file(source: Export, file: str, stage: StageOptions, timeout: float, keep_native: bool) -> Export:
    _require_compilable(source, file, stage)
    replicas, partitions = _replicas_and_partitions(source)
    hardware, needed = stage.hardware, replicas * partitions
    if needed > MAX_DEVICES:
        raise GraphtoolError(f"{file} was lowered for {needed:,} devices, and the limit is {MAX_DEVICES:,}")
    if hardware.devices and hardware.devices < needed:
        given = f"--chip {hardware.chip}" if hardware.chip else "--devices"
        problem = f"{file} was lowered for {needed:,} devices, and {given} gives {hardware.devices:,}"
        raise GraphtoolError(problem, "A file's mesh is fixed. For another, lower the function again.")
    environment = environment_for_hardware(dataclasses.replace(hardware, devices=needed), stage.is_compiled)
    with Worker(environment, quiet=True) as worker:
        try:
            return worker.call(_compile_here, source, file, replicas, partitions, stage, keep_native, timeout=timeout)
        except WorkerDiedError as death:
            if death.timed_out:
                problem = f"compiling {file} timed out at the limit of {timeout:g} s"
                raise GraphtoolError(problem, "Raise it with --timeout.") from None
            raise GraphtoolError(f"XLA cannot compile {file}: its process {death}") from None


def _compile_here(
    source: Export, file: str, replicas: int, partitions: int, stage: StageOptions, keep_native: bool
) -> Export:
    from graphtool.exporters.jax.lowered_file import stage_of_file

    staged = stage_of_file(source, file, replicas, partitions, stage)
    return Export(staged.module, staged.native() if keep_native else None)


def _require_compilable(source: Export, file: str, stage: StageOptions) -> None:
    module = source.module
    if source.native is None:
        problem = f"{file} is a saved graph at the stage {stage_of(module)}, and cannot be compiled"
        raise GraphtoolError(problem, "Give the function, or its StableHLO from `graphtool export -o FILE.mlir`.")
    if stage_of(module) == "optimized" and stage.passes:
        hint = "Give its StableHLO, or a folder from XLA_FLAGS='--xla_dump_to=DIR --xla_dump_hlo_pass_re=.*'."
        raise GraphtoolError(f"{file} is compiled already, and has no record of XLA's passes", hint)
    if stage_of(module) == "optimized" and (stage.hardware.chip or stage.hardware.devices):
        flag = "--chip" if stage.hardware.chip else "--devices"
        raise GraphtoolError(f"{file} is compiled already, so {flag} cannot apply", "Give its StableHLO.")
    if module.dialect == "hlo" and elision.leaves_values_out(source.native):
        problem = f"{file} leaves out its large constants, so it cannot be compiled"
        raise GraphtoolError(problem, "Read its proto, or dump it with --xla_dump_large_constants.")
    if module.dialect == "stablehlo" and "dense_resource<__elided__>" in source.native:
        problem = f"{file} leaves out its large constants, so it cannot be compiled"
        raise GraphtoolError(problem, "Save it again with them, as `lowered.as_text()` does.")
    if 'jax.global_constant = "_platform_index"' in source.native:
        problem = f"{file} was exported for several platforms, and holds the ops of all of them"
        raise GraphtoolError(problem, "Export it for one.")
    for each in module.main.parameters:
        if module.dialect == "stablehlo" and "?" in each.type:
            problem = f"{file} has an input of symbolic size, {each.type}, which has no {stage.name} form"
            raise GraphtoolError(problem, "Lower the function again with numbers for its sizes.")


def _replicas_and_partitions(source: Export) -> tuple[int, int]:
    module = source.module
    replicas = lookup(module.attributes, "mhlo.num_replicas") or lookup(module.attributes, "replica_count")
    partitions = device_count(module, meshes_of(module))
    if not partitions:
        tilings = re.findall(r"\{devices=\[([\d,]{1,200})\]", source.native or "")
        partitions = max((math.prod(numbers_in(each)) for each in tilings), default=1)
    return max([1, *numbers_in(replicas)[:1]]), max(1, partitions)
