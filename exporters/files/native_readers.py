"""Read what needs jaxlib's C++ parsers. They run in a worker, since broken input can abort the process."""

import re
import unicodedata
from collections.abc import Callable
from typing import TypeVar

from graphtool.errors import GraphtoolError, shorten
from graphtool.exporters import private
from graphtool.exporters.export import Export
from graphtool.exporters.hlo import elision
from graphtool.exporters.stablehlo.convert import convert_stablehlo
from graphtool.exporters.stablehlo.parsing import parse_stablehlo
from graphtool.exporters.stablehlo.unknown_ops import UnreadableOpError
from graphtool.limits import MAX_NESTING, TRACE_SECONDS
from graphtool.support.brackets import STRING
from graphtool.support.isolation import Worker, WorkerDiedError, no_collection
from graphtool.usercode.frames import FrameMaker

_Result = TypeVar("_Result")
_BRACKET = re.compile(rf"{STRING}|//.*|->|[<>]=|[(\[{{<>}}\])]")
_DIAGNOSTIC = re.compile(r'error: (?:"[^"\n]*":(\d+):\d+: )?(.*)')


def hlo_text_of_proto(proto: bytes, file: str) -> str:
    return _isolated(file, _print_proto, proto, file)


def hlo_text_in_full(text: str, file: str) -> str:
    """As XLA prints it, with inferred shapes and inline computations written out."""
    text = elision.with_stand_ins(text)
    if elision.leaves_values_out(text):
        raise GraphtoolError(f"{file} leaves out a part of a value")
    return elision.without_stand_ins(_isolated(file, _print_text, text, file))


def read_stablehlo(source: str | bytes, file: str, first_line: int, keep_native: bool) -> Export:
    if isinstance(source, str):
        _require_shallow(source, file, first_line)
    return _isolated(file, _read_stablehlo, source, file, first_line, keep_native)


def _isolated(file: str, function: Callable[..., _Result], *arguments: object) -> _Result:
    with Worker(quiet=True) as worker:
        try:
            return worker.call(function, *arguments, timeout=TRACE_SECONDS)
        except WorkerDiedError as death:
            raise GraphtoolError(f"{file} is broken: jaxlib's reader {death}") from None


def _print_proto(proto: bytes, file: str) -> str:
    try:
        return private.hlo_text(private.hlo_from_proto(proto))
    except (RuntimeError, ValueError) as error:
        raise GraphtoolError(f"{file}: XLA cannot read this proto: {shorten(str(error), 300)}") from None


def _print_text(text: str, file: str) -> str:
    try:
        return private.hlo_text(private.hlo_from_text(text))
    except (RuntimeError, ValueError, TypeError) as error:
        raise GraphtoolError(f"{file}: {shorten(str(error), 300)}") from None


def _require_shallow(text: str, file: str, first_line: int) -> None:
    depth = 0
    for mark in _BRACKET.finditer(text):
        if mark[0] in "([{<":
            depth += 1
        elif mark[0] in ")]}>":
            depth -= 1
        # The module, a function and an op's own brackets come on top of what nests.
        if depth > MAX_NESTING + 8:
            line = first_line + text.count("\n", 0, mark.start())
            raise GraphtoolError(f"{file}:{line}: brackets nest deeper than the limit of {MAX_NESTING}")


def _stray_character(text: str) -> str:
    """Text from a web page or a terminal may hold one that cannot be seen."""
    code = re.sub(rf"{STRING}|//.*", "", text)
    stray = re.search(r"[^\t\n -~]", code)
    return f"unexpected {unicodedata.name(stray[0], 'control character').lower()}, {stray[0]!a}" if stray else ""


def _read_stablehlo(source: str | bytes, file: str, first_line: int, keep_native: bool) -> Export:
    ir, context = private.mlir(), private.mlir_context()
    try:
        parsed = parse_stablehlo(source, context)
        with no_collection():
            module = convert_stablehlo(parsed.module, FrameMaker(is_dump=True))
    except UnreadableOpError as error:
        raise GraphtoolError(f"{file}:{first_line + error.line - 1}: {error.message}", error.hint) from None
    except GraphtoolError as error:
        raise GraphtoolError(f"{file}:{first_line}: {error.message}", error.hint) from None
    except (ir.MLIRError, ValueError) as error:
        found = _DIAGNOSTIC.search(str(error))
        line = f":{first_line + int(found[1] or 1) - 1}" if found and isinstance(source, str) else ""
        problem = found[2] if found else str(error)
        if problem == "unexpected character" and isinstance(source, str):
            problem = _stray_character(source) or problem
        raise GraphtoolError(f"{file}{line}: {problem}") from None
    if not keep_native:
        return Export(module)
    if isinstance(source, str) and not parsed.is_printable:
        return Export(module, source.rstrip() + "\n")
    has_locations = isinstance(source, bytes) or "loc(" in source
    return Export(module, parsed.module.operation.get_asm(enable_debug_info=has_locations))
