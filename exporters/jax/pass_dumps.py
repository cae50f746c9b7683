"""Compile with XLA dumping the module after each pass, and pick one."""

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from graphtool.errors import GraphtoolError
from graphtool.exporters.files.pass_runs import EVERY_PASS, DumpedModule, PassDump, PassRun, compiled_dump
from graphtool.exporters.hlo.inventory import Inventory
from graphtool.exporters.jax.compiling import compile_program
from graphtool.exporters.options import Hardware, PassOptions

# Whatever the user's XLA_FLAGS say of dumping. All their other flags hold.
_AS_TEXT = {
    "xla_enable_dumping": True,
    "xla_dump_hlo_module_re": "",
    "xla_dump_max_hlo_modules": -1,
    "xla_dump_hlo_as_text": True,
    "xla_dump_hlo_as_long_text": True,
    "xla_dump_hlo_as_proto": False,
    "xla_dump_hlo_as_dot": False,
    "xla_dump_hlo_as_html": False,
    "xla_dump_hlo_as_url": False,
    "xla_dump_hlo_to_subfolder": False,
    "xla_dump_hlo_unoptimized_snapshots": False,
    "xla_dump_include_timestamp": False,
    "xla_dump_disable_metadata": False,
}
_LEFT_OUT = " constant({...})"

Compile = Callable[[Mapping[str, Any]], object]
"""Compiles the program with these flags of XLA's."""


def text_at_pass(lowered: Any, hardware: Hardware, options: PassOptions, version: str = "") -> str:
    """With no pass named, the last module. Each `version` of one program is compiled apart."""
    compile_ = partial(compile_program, lowered, hardware)
    with _folder(options, version) as folder:
        dump = _dumped(compile_, os.path.join(folder, EVERY_PASS))
        if not dump:
            raise GraphtoolError("this compiler dumped no module between its passes")
        if not options.name:
            return dump.text(dump.snapshots[-1])
        if not (run := dump.find(options.name)):
            # A pass that changed nothing is dumped only if it is asked for by name.
            named = _dumped(compile_, os.path.join(folder, "idle"), _pattern(options.name))
            if named and (idle := next((each for each in named.files if each.after == options.name), None)):
                return named.text(idle)
            raise dump.unknown(options.name)
        return _with_constants(compile_, options, folder, dump, run)


def _with_constants(compile_: Compile, options: PassOptions, folder: str, dump: PassDump, run: PassRun) -> str:
    """Weights that are closed over would fill the disk if every dump had them, so these two are dumped again."""
    wanted = run.before if options.before else run.after
    text = dump.text(wanted)
    if _LEFT_OUT not in text:
        return text
    sides = run.before, run.after
    passes, pipelines = _pattern(*(each.after for each in sides)), _pattern(*(each.pipeline for each in sides))
    whole = _dumped(compile_, os.path.join(folder, f"whole-{run.name}"), passes, pipelines)
    candidates = (whole.text(each) for each in whole.files if _is_at(each, wanted)) if whole else ()
    return next((each for each in candidates if Inventory(each).is_like(Inventory(text))), text)


def _is_at(one: DumpedModule, other: DumpedModule) -> bool:
    return (one.pipeline, one.after, one.choice.stage) == (other.pipeline, other.after, other.choice.stage)


def _pattern(*names: str) -> str:
    """A file's name has `_` for a space or a slash."""
    return f"^({'|'.join(re.sub(r'[^A-Za-z0-9-]', '.', name) for name in names)})$"


@contextlib.contextmanager
def _folder(options: PassOptions, version: str) -> Iterator[str]:
    if options.dump_to:
        yield os.path.join(options.dump_to, version)
    else:
        with tempfile.TemporaryDirectory(prefix="graphtool-") as folder:
            yield folder


def _dumped(compile_: Compile, folder: str, passes: str = ".*", pipelines: str = "") -> PassDump | None:
    """What the folder already holds is not compiled again."""
    if not os.path.isdir(folder):
        os.makedirs(folder)
        wanted = {"xla_dump_hlo_pass_re": passes, "xla_dump_hlo_pipeline_re": pipelines}
        try:
            compile_({**_AS_TEXT, **wanted, "xla_dump_to": folder, "xla_dump_large_constants": passes != ".*"})
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
    return compiled_dump(folder)
