"""Where in the user's program an op lies."""

from typing import NamedTuple

from graphtool.ir import Frame, Node


class Site(NamedTuple):
    scope: tuple[str, ...] = ()
    phase: str = ""
    source: tuple[Frame, ...] = ()
    """The user's frames, innermost first."""

    @classmethod
    def of(cls, node: Node) -> "Site":
        """Relative to its computation. A library's body that many calls share has no line of its own."""
        origin = node.origin
        return cls(origin.scope, origin.phase, origin.source if has_line(node) else ())

    def within(self, caller: "Site") -> "Site":
        return Site(caller.scope + self.scope, caller.phase or self.phase, self.source or caller.source)

    @property
    def line(self) -> Frame | None:
        return self.source[0] if self.source else None

    @property
    def file_line(self) -> Frame | None:
        """Without the function, since a line may hold several."""
        return Frame(*self.source[0][:2]) if self.source else None


def has_line(node: Node) -> bool:
    return any(not frame.library for frame in node.origin.stack)


def path_of(node: Node) -> tuple[str, ...]:
    """The phase, if there is one, and the named scopes, within the node's computation."""
    return (node.origin.phase, *node.origin.scope) if node.origin.phase else node.origin.scope
