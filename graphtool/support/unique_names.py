"""Number the names that are taken twice."""


class UniqueNames:
    """Hands out `mul`, `mul.1`, `mul.2`, …"""

    def __init__(self) -> None:
        self.taken: set[str] = set()
        self._counters: dict[str, int] = {}

    def take(self, base: str, separator: str = ".") -> str:
        # `#` is kept for the results of a node that has several.
        name = base = base.replace("#", "_")
        while name in self.taken:
            self._counters[base] = number = self._counters.get(base, 0) + 1
            name = f"{base}{separator}{number}"
        self.taken.add(name)
        return name
