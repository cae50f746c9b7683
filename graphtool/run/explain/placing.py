"""Find the statements that made each op of a module."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache

from graphtool.ir import Frame, Module
from graphtool.ir.dialects.facts import Kind
from graphtool.program.flow import DraftOp, Flow, Op, Region
from graphtool.program.invocations import Invocation
from graphtool.program.program import Program
from graphtool.run.explain.advice import advice_for
from graphtool.run.explain.source import SourceFile, Statement

Chain = tuple[Statement, ...]
"""The statements that were running when an op was made, innermost first."""


@dataclass
class Made:
    """The ops of one statement."""

    own: list[Op] = field(default_factory=list)
    through_helpers: list[Op] = field(default_factory=list)
    is_dead: bool = True

    def __iter__(self) -> Iterator[Op]:
        yield from self.own
        yield from self.through_helpers


def _unused_reads(flow: Flow) -> set[Op]:
    """A read is an effect only so that it keeps its place among the writes."""
    used = {source for op in flow.ops if not op.is_dead for source in op.sources}
    return {op for op in flow.ops if op.node and op.node.effects == ("Read",) and op not in used}


class OpsByLine:
    """A body that several calls share counts for each of them, with the lines of that call."""

    def __init__(self, module: Module, files: Mapping[str, SourceFile]) -> None:
        self.module = module
        self.flow = Program(module).graph
        self._unused_reads = _unused_reads(self.flow) if advice_for(module).keeps_weights_in_state else set()
        self.chains: dict[Op, Chain] = {}
        self.phases: dict[Op, str] = {}
        """Empty outside any derivative."""
        self._files = files
        self._statements: dict[int, Chain] = {}
        self._outer_chain = cache(self._chain_around)
        made: dict[Statement, Made] = defaultdict(Made)
        for op in self._place(self.flow.root):
            if op.node and (chain := self.chains[op]):
                made[chain[0]].own.append(op)
                for statement in chain[1:]:
                    made[statement].through_helpers.append(op)
        self.made = dict(made)
        for each in made.values():
            each.is_dead = all(map(self.is_dead, each))

    def is_dead(self, op: Op) -> bool:
        return op.is_dead or op in self._unused_reads

    def ops_of(self, statements: Iterable[Statement]) -> set[Op]:
        return {op for statement in statements for op in self.made.get(statement, ())}

    def _place(self, region: Region) -> Iterator[Op]:
        if region.kind == "control" and (ops := list(region.ops())):
            # Inlining leaves no op for a loop or a conditional itself.
            caller = next(each for each in ops[0].instance.invocation.callers() if each.node is region.node)
            yield self._placed(DraftOp(Kind.CONTROL, region.title, "", region, caller, not caller.is_live))
        for item in region.items:
            yield from self._place(item) if isinstance(item, Region) else [self._placed(item)]

    def _placed(self, op: Op) -> Op:
        invocation, origin = op.instance.invocation, op.origin
        self.chains[op] = self.chain_of(origin.stack, self._outer_chain(invocation)) or self.chain_of(origin.source)
        # A derivative's phase holds inside it, whichever phase it is called in.
        phases = (each.node.origin.phase for each in invocation.callers())
        self.phases[op] = origin.phase or next(filter(None, phases), "")
        return op

    def _chain_around(self, invocation: Invocation) -> Chain:
        caller = invocation.caller
        return self.chain_of(caller.node.origin.stack, self._outer_chain(caller.invocation)) if caller else ()

    def chain_of(self, stack: tuple[Frame, ...], outer: Chain = ()) -> Chain:
        # The module holds each stack, so its id stays taken.
        inner = self._statements.get(id(stack))
        if inner is None:
            found = (self._files[frame.file].at(frame.line) for frame in stack if frame.file in self._files)
            inner = self._statements[id(stack)] = tuple(dict.fromkeys(filter(None, found)))
        return tuple(dict.fromkeys(inner + outer)) if inner and outer else inner or outer
