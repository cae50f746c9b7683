"""Symbolic sizes: the user's names for them, the examples that PyTorch traces with, and what it finds they must be."""

import itertools
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import sympy
import torch

from graphtool.errors import GraphtoolError
from graphtool.exporters.torch import private

UNKNOWN = "?"
# PyTorch's solver fails on `b - 1` where b has a least value and no greatest.
_NO_LIMIT = 2**40
_LARGE_PRIMES = 55
"""The 55th prime is 257."""
_LINEAR = re.compile(r"(?:([1-9]\d*)\*)?([A-Za-z_]\w*)(?:\*([1-9]\d*))?([+-]\d+)?")
_SYMBOL = re.compile(r"\b(?:s|u|zuf|zf)\d+\b")
_RANGE = re.compile(r"Dim\('\w+'(?:, min=(\d+))?(?:, max=(\d+))?\)")


class SymbolicSize(NamedTuple):
    """`scale * name + offset`, which is all that `torch.export` can take."""

    name: str
    scale: int
    offset: int


class Sizes:
    def __init__(self) -> None:
        self._unnamed = (f"dim{number}" for number in itertools.count())
        # PyTorch fixes a size whose example is 0 or 1, and two sizes with one example could pass for equal.
        self._primes = (sympy.prime(number) for number in itertools.count(4))
        self._examples: dict[str, int] = {}
        self._bounds: dict[str, tuple[int | None, int | None]] = {}
        self._least_bounds: dict[str, tuple[int | None, int | None]] = {}
        """Those that keep a size such as `b - 1` positive."""
        self._symbols: dict[Any, Any] = {}

    def parse(self, text: str) -> SymbolicSize:
        found = _LINEAR.fullmatch(next(self._unnamed) if text == UNKNOWN else "".join(text.split()))
        if not found:
            raise GraphtoolError(f"bad shape: PyTorch cannot take the size '{text}'", "Try b, 2*b or b+1.")
        size = SymbolicSize(found[2], int(found[1] or 1) * int(found[3] or 1), int(found[4] or 0))
        if size.name not in self._examples:
            self._examples[size.name] = next(self._primes)
        if size.offset < 0:
            least = max(self._bounds.get(size.name, (0, None))[0] or 0, -((size.offset - 2) // size.scale))
            self._bounds[size.name] = self._least_bounds[size.name] = least, None
        return size

    def example(self, size: int | SymbolicSize) -> int:
        if isinstance(size, int):
            return size
        least = self._bounds.get(size.name, (0, None))[0] or 0
        root = self._examples[size.name]
        return size.scale * (root if root >= least else root + least) + size.offset

    def enlarge(self) -> bool:
        """Start again with larger examples, if there are any symbolic sizes."""
        self._examples = {name: sympy.prime(_LARGE_PRIMES + rank) for rank, name in enumerate(self._examples)}
        self._bounds, self._symbols = dict(self._least_bounds), {}
        return bool(self._examples)

    def dimensions(self, shapes: dict[str, tuple[int | SymbolicSize, ...]]) -> dict[str, Any]:
        """As `torch.export` takes them."""
        roots = {
            name: torch.export.Dim(name, min=least, max=most or (_NO_LIMIT if least else None))
            for name in self._examples
            for least, most in [self._bounds.get(name, (None, None))]
        }

        def dimension(size: SymbolicSize) -> Any:
            scaled = roots[size.name] if size.scale == 1 else size.scale * roots[size.name]
            return scaled + size.offset if size.offset > 0 else scaled - -size.offset if size.offset else scaled

        return {
            key: {axis: dimension(size) for axis, size in enumerate(shape) if isinstance(size, SymbolicSize)} or None
            for key, shape in shapes.items()
        }

    def narrow(self, fixes: Iterable[tuple[str, str]]) -> bool:
        """Take PyTorch's suggestions if they only bound the sizes, as slicing a table of positions does."""
        before = dict(self._bounds)
        for name, fix in fixes:
            found = _RANGE.fullmatch(fix)
            if not found or name not in self._examples:
                return False
            least, most = self._bounds.get(name, (None, None))
            is_limited = found[2] and int(found[2]) < _NO_LIMIT
            self._bounds[name] = int(found[1]) if found[1] else least, int(found[2]) if is_limited else most
        return self._bounds != before

    def bounds(self) -> str:
        chains = [(least, name, most) for name, (least, most) in sorted(self._bounds.items())]
        return ", ".join(" <= ".join(str(term) for term in chain if term is not None) for chain in chains)

    def learn(self, asked: tuple[int | SymbolicSize, ...], traced: Any) -> None:
        """Which of PyTorch's numbered symbols stands for which name."""
        for size, found in zip(asked, traced.shape, strict=False):
            if isinstance(size, SymbolicSize) and isinstance(found, torch.SymInt):
                expression = private.expression_of(found)
                for symbol in expression.free_symbols - self._symbols.keys():
                    named = size.scale * sympy.Symbol(size.name, integer=True, positive=True) + size.offset
                    (self._symbols[symbol],) = sympy.solve(expression - named, symbol)

    def text(self, size: Any) -> str:
        """A size that depends on values has only a counter for a name, which any edit before it would change."""
        if not isinstance(size, torch.SymInt):
            return str(size)
        expression = private.expression_of(size)
        return str(expression.xreplace(self._symbols)) if expression.free_symbols <= self._symbols.keys() else UNKNOWN

    def with_names(self, message: str) -> str:
        names = {str(symbol): str(named) for symbol, named in self._symbols.items()}
        return _SYMBOL.sub(lambda symbol: names.get(symbol[0], symbol[0]), message)

    def without_counters(self, assertion: str) -> str:
        return _SYMBOL.sub(UNKNOWN, self.with_names(re.sub(r" on node '\w+'", "", assertion)))
