"""The element types of the values that ops make."""

from collections.abc import Sequence

from graphtool.analyses.overlay import MIXED, SETS, Overlay, Shade
from graphtool.ir import Node
from graphtool.ir.dialects.ops import common_name
from graphtool.ir.types import bytes_of, element_of, is_float, leaves_of, size_of
from graphtool.program.liveness import Usage

_COLOURS = dict(zip(("f32", "bf16", "f16", "small", "wide", "integer", "bool"), SETS, strict=True))
_ROLES_OF_WRAPPERS = ("call", "fusion", "condition", "body", "branch")

_Bytes = dict[tuple[bool, str], int]
"""By whether the values are scalars, and by their element type."""


class Dtypes(Overlay[_Bytes]):
    colourings = ("dtype",)
    is_on_request = True
    nothing: _Bytes = {}  # noqa: RUF012

    def own(self, usage: Usage, node: Node) -> _Bytes:
        """What a call or a tuple returns was made by another op."""
        if common_name(node.op) in ("tuple", "get_tuple_element") or (
            node.calls and node.calls[0].role in _ROLES_OF_WRAPPERS
        ):
            return self.nothing
        return self.of_types([each.type for each in node.results])

    def of_types(self, types: Sequence[str]) -> _Bytes:
        arrays = [leaf for each in types for leaf in leaves_of(each) if element_of(leaf) not in ("", "token")]
        return self.all_of([{(size_of(each) == 1, element_of(each)): bytes_of(each) or 0} for each in arrays])

    def both(self, one: _Bytes, other: _Bytes) -> _Bytes:
        return one | {key: one.get(key, 0) + size for key, size in other.items()}

    def facts(self, value: _Bytes) -> list[tuple[str, str]]:
        return [("element types", _words(_telling(value)))]

    def shade(self, value: _Bytes, total: _Bytes, colouring: str) -> Shade:
        sizes = _telling(value)
        deciding = _deciding(sizes)
        if not deciding:
            return Shade("none")
        is_mixed = len(deciding) > 1 and (is_float(deciding[0]) or len(set(map(_colour, deciding))) > 1)
        return Shade(MIXED if is_mixed else _colour(deciding[0]), _words(sizes))

    def legend(self, total: _Bytes, colouring: str) -> tuple[str, list[Shade]]:
        elements = sorted({element for _, element in total})
        shades = [Shade(colour, ", ".join(each for each in elements if _colour(each) == colour)) for colour in SETS]
        mixed = [Shade(MIXED, "several, by their share of the bytes")] if len(elements) > 1 else []
        return "Element type:", [*(each for each in shades if each.words), *mixed]


def _telling(value: _Bytes) -> dict[str, int]:
    """The largest first. Scalars count only where there is nothing else."""
    only_scalars = all(is_scalar for is_scalar, _ in value)
    sizes = [(element, size) for (is_scalar, element), size in value.items() if is_scalar == only_scalars]
    return dict(sorted(sizes, key=lambda each: (-each[1], each[0])))


def _words(sizes: dict[str, int]) -> str:
    """`bf16 70% · f32 30% · with bool`"""
    if len(sizes) < 2:
        return ""
    main = _deciding(sizes)
    total, has_shares = sum(sizes[each] for each in main), len(main) > 1 and all(sizes.values())
    words = [f"{each} {_share(sizes[each] / total)}" if has_shares else each for each in main]
    others = ", ".join(each for each in sizes if each not in main)
    return " · ".join([*words, f"with {others}"] if others else words)


def _deciding(sizes: dict[str, int]) -> list[str]:
    """Masks and indices come with any arithmetic, so they are named but do not decide the colour."""
    return list(filter(is_float, sizes)) or list(sizes)


def _share(share: float) -> str:
    return "<1%" if share < 0.01 else ">99%" if share > 0.99 else f"{share:.0%}"


def _colour(element: str) -> str:
    if element in _COLOURS:
        return _COLOURS[element]
    return _COLOURS["wide" if element in ("f64", "c64", "c128") else "small" if is_float(element) else "integer"]
