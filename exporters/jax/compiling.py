"""The compiling step, and what XLA says of the program that it has compiled."""

import contextlib
import glob
import os
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import jax

from graphtool.exporters import private
from graphtool.exporters.hlo.assignments import assignment_beside
from graphtool.exporters.options import Hardware
from graphtool.ir.assignment import Assignment


def compile_program(lowered: Any, hardware: Hardware, flags: Mapping[str, Any] = {}) -> Any:
    """`flags` are XLA's own, such as where to dump."""
    if hardware.chip and isinstance(lowered, jax.stages.Lowered):
        private.drop_host_callbacks(lowered)
    try:
        return lowered.compile(compiler_options=dict(flags) or None)
    except jax.errors.JaxRuntimeError as error:
        from graphtool.exporters.chips.refusal import too_large

        raise too_large(str(error), hardware.chip or f"this {hardware.platform} device") or error from None


def compile_with_assignment(lowered: Any, hardware: Hardware) -> tuple[Any, Callable[[], Assignment] | None]:
    """The compiled program, and what reads the places and lifetimes of its buffers."""
    with _dump_folder() as (folder, flags):
        earlier = set(glob.glob("*", root_dir=folder))
        compiled = compile_program(lowered, hardware, flags)
        return compiled, _dumped_assignment(folder, earlier, compiled.runtime_executable().hlo_modules()[0].name)


def hlo_text(lowered: Any) -> str:
    """Before any of XLA's passes."""
    return private.hlo_text(lowered.compiler_ir("hlo").as_hlo_module())


def optimized_text(compiled: Any) -> str:
    return private.hlo_text(compiled.runtime_executable().hlo_modules()[0])


@contextlib.contextmanager
def _dump_folder() -> Iterator[tuple[str, Mapping[str, Any]]]:
    """Only a dump tells when each buffer is live. One that somebody has asked for already is left as they asked."""
    asked = re.findall(r"--xla_dump_to=[\"']?([^\s\"']+)", os.environ.get("XLA_FLAGS", ""))
    if asked:
        yield asked[-1], {}
        return
    with tempfile.TemporaryDirectory(prefix="graphtool-") as folder:
        yield folder, {"xla_dump_to": folder, "xla_dump_hlo_as_proto": True}


def _dumped_assignment(folder: str, earlier: set[str], name: str) -> Callable[[], Assignment] | None:
    """Autotuning dumps small modules of its own."""
    files = sorted(set(glob.glob("*after_optimizations*", root_dir=folder)) - earlier)
    for file in sorted(files, key=lambda file: f".{name}." not in file):
        if read := assignment_beside(os.path.join(folder, file), lambda path: Path(path).read_bytes()):
            return read
    return None


def figures_of(compiled: Any) -> dict[str, int]:
    """A backend may give none of them, and gives a negative one where a custom call hides a cost."""
    cost, memory = compiled.cost_analysis() or {}, compiled.memory_analysis()
    keys = {"flops": "flops", "transcendentals": "transcendentals", "bytes_moved": "bytes accessed"}
    figures = {ours: int(cost.get(theirs, 0)) for ours, theirs in keys.items() if cost and cost.get(theirs, 0) >= 0}
    if memory:
        inputs, outputs = memory.argument_size_in_bytes, memory.output_size_in_bytes - memory.alias_size_in_bytes
        figures |= {"input_bytes": inputs, "peak_bytes": inputs + outputs + memory.temp_size_in_bytes}
    return figures
