"""What a pattern of `forbid` means at a module's stage, and why it may not be possible to check it there."""

import difflib
import fnmatch
import re
from collections.abc import Callable, Iterable
from functools import cached_property

from graphtool.ir import Module, Node, lookup
from graphtool.ir.dialects import aten, hlo, jaxpr, tensorflow
from graphtool.ir.dialects.facts import Kind, Table, Trait
from graphtool.ir.dialects.ops import common_name, label_of, short_name
from graphtool.ir.dialects.partitioning import NOT_PARTITIONED, may_gain_collectives
from graphtool.ir.types import element_name

_ELEMENT = re.compile(r"[^\s\[\](){},]+(?=\[)")
# Each collective under all its names: XLA's, and then JAX's functions and primitives.
_COLLECTIVES = (
    "all_reduce psum pmean pmax pmin pxor psum_invariant unreduced_psum unreduced_pmax unreduced_pmin",
    "all_gather all_gather_invariant all_gather_reduced",
    "reduce_scatter psum_scatter pmax_scatter pmin_scatter unreduced_reduce_scatter",
    "collective_permute ppermute pshuffle",
    "collective_broadcast pbroadcast",
)
# What XLA calls JAX's other ops, where the tables give the two no common name. A callback is a custom call's target.
_LOWERED_TO = {
    "scan": ("while",),
    "cond": ("conditional", "case", "if"),
    **dict.fromkeys(("pure_callback", "io_callback", "debug_callback", "debug_print"), ("*callback*",)),
    **{f"scatter_{each}": ("scatter",) for each in ("add", "max", "min", "mul", "sub")},
}
# It is a callback in all but name.
_ALSO_NAMED = {"debug_print": "debug_callback"}


class Forbidden:
    """A pattern may spell an op or a type as any dialect does."""

    def __init__(self, pattern: str, module: Module) -> None:
        self._pattern, self._module = _plain(pattern), module
        self._is_jaxpr = module.dialect == "jaxpr"
        self._matches = _matcher([self._pattern, element_name(pattern.lower())])
        self._is_op = _matcher([self._pattern, *self._synonyms()])

    def has_type(self, types: Iterable[str]) -> bool:
        return any(self._matches(element) for each in types for element in _ELEMENT.findall(each))

    def is_op(self, node: Node) -> bool:
        names = [node.op, short_name(node.op), common_name(node.op), label_of(node), _ALSO_NAMED.get(node.op, "")]
        if node.op == "ffi_call":
            names.append(lookup(node.attributes, "target_name").strip('"'))
        return any(self._is_op(_plain(name)) for name in names if name)

    def why_unchecked(self) -> str:
        """For a pattern that found nothing. It is empty if that proves the graph to be free of it."""
        if self._names_a_collective() and may_gain_collectives(self._module):
            return NOT_PARTITIONED
        if self._module.dialect in ("aten", "tensorflow"):
            return self._misspelling()
        if self._own_ops or self._synonyms():
            return ""
        if self._is_jaxpr and (self._foreign_ops or hlo.custom_call(self._pattern).kind != Kind.OTHER):
            return 'no op of a jaxpr has that name, so name a primitive or set stage = "optimized"'
        if self._foreign_ops:
            return 'that is an op of a jaxpr, and lowering has replaced it, so set stage = "jaxpr"'
        return self._misspelling()

    @cached_property
    def _own_ops(self) -> list[str]:
        return self._named_in(jaxpr.OPS if self._is_jaxpr else hlo.OPS)

    @cached_property
    def _foreign_ops(self) -> list[str]:
        return self._named_in(hlo.OPS if self._is_jaxpr else jaxpr.OPS)

    def _named_in(self, table: Table) -> list[str]:
        bare = _matcher([self._pattern.removeprefix("stablehlo.")])
        return [name for name in table if bare(name)]

    def _synonyms(self) -> list[str]:
        """The names that this stage has for the ops of another stage."""
        found = []
        for names in map(str.split, _COLLECTIVES):
            # `pmax` is one kind of all-reduce, and where both have their own names it means only that kind.
            is_one_kind = self._is_jaxpr and names[0] == "all_reduce" and not self._matches(names[0])
            if is_one_kind and (self._matches("psum") or self._matches("pmean")):
                found.append("*psum*")
            elif not is_one_kind and any(map(self._matches, names)):
                found += names
        if not self._is_jaxpr and any(map(self._matches, _LOWERED_TO["cond"])):
            found += _LOWERED_TO["cond"]
        if self._own_ops and not self._matches("scan"):  # XLA's own `scan` is another op
            return found
        own = jaxpr.OPS if self._is_jaxpr else hlo.OPS
        for name in self._foreign_ops:
            if common_name(name) in own:
                found.append(common_name(name))
            elif self._is_jaxpr:
                found += [primitive for primitive, lowered in _LOWERED_TO.items() if name in lowered]
            else:
                found += _LOWERED_TO.get(name, ())
        return found

    def _names_a_collective(self) -> bool:
        named = [facts for name, facts in (jaxpr.OPS | hlo.OPS).items() if self._is_op(name)]
        return any(facts.kind == Kind.COLLECTIVE and not facts.has(Trait.FREE) for facts in named)

    def _misspelling(self) -> str:
        """A name that is in no table may be the user's own primitive or kernel, unless it is very like a known one."""
        known = [_plain(name) for table in (jaxpr.OPS, hlo.OPS, aten.OPS, tensorflow.OPS) for name in table]
        if any(map(self._matches, known)):
            return ""
        close = difflib.get_close_matches(self._pattern, known, n=1, cutoff=0.88)
        return f"no op has that name; did you mean {close[0]}?" if close else ""


def _plain(name: str) -> str:
    """A hyphen in brackets is a glob's range."""
    return re.sub(r"-(?![^\[]*\])", "_", name.lower())


def _matcher(globs: Iterable[str]) -> Callable[[str], object]:
    return re.compile("|".join(map(fnmatch.translate, globs))).match
