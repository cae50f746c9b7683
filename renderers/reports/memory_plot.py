"""Plot what is in memory at each step of the schedule, stacked by kind."""

import itertools
from collections.abc import Iterator

from graphtool.analyses.memory.occupancy import Content, Occupancy
from graphtool.analyses.stats import Stats
from graphtool.errors import GraphtoolError, count, shorten
from graphtool.renderers.picture.style import BOX_POINTS, SMALL_POINTS, TITLE_POINTS
from graphtool.renderers.reports.canvas import Canvas, text_width
from graphtool.renderers.reports.sections import file_of
from graphtool.support.units import bytes_text

_LEFT, _TOP, _WIDTH, _HEIGHT, _BOTTOM, _LEGEND = 62, 46, 440, 240, 64, 190
_LEGEND_STEP = 18
# A chip with more room than this would flatten the plot.
_MOST_HEADROOM = 3
_COLOURS = {
    Content.WEIGHTS: "input-line",
    Content.OPTIMISER: "other-line",
    Content.INPUTS: "layout-line",
    Content.CONSTANTS: "port-line",
    Content.RESULTS: "output-line",
    Content.SAVED: "saved",
    Content.TEMPORARIES: "contraction-line",
}


def memory_svg(stats: Stats) -> str:
    return _MemoryPlot(stats).svg()


class _MemoryPlot(Canvas):
    def __init__(self, stats: Stats) -> None:
        super().__init__()
        peak = stats.memory.peak
        if not peak or (peak.bytes and not peak.live):
            reason = "XLA dumped no buffer assignment" if peak else "a size is unknown"
            raise GraphtoolError(f"memory cannot be plotted, because {reason}")
        self._stats, self._peak, self._chip = stats, peak, stats.module.report.chip
        self._steps, stays = stats.memory.timeline()
        occupancy = Occupancy(stats.program)
        changes = {kind: [0] * (len(self._steps) + 1) for kind in Content}
        for held, steps in stays:
            own = changes[occupancy.kind_of(held)]
            own[steps.start] += held.bytes
            own[steps.stop] -= held.bytes
        self._sizes = {kind: list(itertools.accumulate(own))[:-1] for kind, own in changes.items() if any(own)}
        totals = [sum(each) for each in zip(*self._sizes.values(), strict=True)] or [0]
        self._peak_step = totals.index(max(totals))
        # Where several steps share a column, it shows the highest.
        columns = min(len(totals), 2 * _WIDTH)
        bounds = [len(totals) * column // columns for column in range(columns + 1)]
        self._shown = [max(range(*each), key=totals.__getitem__) for each in itertools.pairwise(bounds)]
        room = self._chip.memory if self._chip and self._chip.memory else 0
        self._room = room if room <= _MOST_HEADROOM * peak.bytes else 0
        self._top = 1.08 * max(peak.bytes, self._room, 1)

    def svg(self) -> str:
        title = f"Memory of {shorten(self._stats.module.name, 40)}"
        if self._chip:
            title += f" on each {shorten(self._chip.name, 30)}" if self._chip.devices > 1 else f" on {self._chip.name}"
        source = "As XLA assigned it." if self._peak.is_compilers else "An estimate, with every result stored."
        caption = f"{source} {count(len(self._steps), 'op')} in the order in which they run; a loop's body comes once."
        height = _TOP + _HEIGHT + _BOTTOM
        parts = [
            self.text(title, _LEFT, 24, "ink", BOX_POINTS + 1, extra='font-weight="bold"'),
            *self._axis(),
            *self._areas(),
            *self._phases(),
            *self._marks(),
            *self._legend(),
            self.text(caption, _LEFT, height - 12, "faint"),
        ]
        return self.document(title, _LEFT + _WIDTH + _LEGEND, height, parts)

    def _x(self, share: float) -> float:
        return round(_LEFT + _WIDTH * share, 1)

    def _y(self, size: float) -> float:
        return round(_TOP + _HEIGHT * (1 - size / self._top), 1)

    def _axis(self) -> Iterator[str]:
        tick = 1 << max(0, int(self._top / 3).bit_length() - 1)
        for size in range(0, int(self._top) + 1, tick):
            yield self.line(f"M{_LEFT} {self._y(size)}h{_WIDTH}", "scope-line", 0.6)
            yield self.text(bytes_text(size), _LEFT - 7, self._y(size) + 3.5, "faint", extra='text-anchor="end"')

    def _areas(self) -> Iterator[str]:
        """Each goes down to the axis, and those of the lower kinds cover it."""
        heights, areas = [0] * len(self._shown), []
        for kind, sizes in self._sizes.items():
            heights = [below + sizes[step] for below, step in zip(heights, self._shown, strict=True)]
            path, column = f"M{_LEFT} {self._y(0)}", 0
            for y, run in itertools.groupby(map(self._y, heights)):
                column += len(list(run))
                path += f"V{y}H{self._x(column / len(heights))}"
            areas.append(f'<path d="{path}V{self._y(0)}z" {self.paint(fill=_COLOURS[kind])}/>')
        return reversed(areas)

    def _phases(self) -> Iterator[str]:
        """XLA mixes them, so a stretch is named for the phase of most of its ops."""
        graph = self._stats.program.graph
        phases = [op.phase if step and (op := graph.op(step)) else "" for step in self._steps]
        stretches = min(len(phases), 20)
        bounds = [len(phases) * each // stretches for each in range(stretches + 1)]
        named = [[phase for phase in phases[start:stop] if phase] for start, stop in itertools.pairwise(bounds)]
        usual: list[str] = []
        for each in named:
            usual.append(max(sorted(set(each)), key=each.count, default=usual[-1] if usual else ""))
        y, done = _TOP + _HEIGHT + 7, 0
        for phase, run in itertools.groupby(usual):
            start, done = done, done + len(list(run))
            left, right = (self._x(bounds[each] / len(phases)) for each in (start, done))
            if phase:
                yield self.line(f"M{left + 1} {y - 3}v3H{right - 1}v-3", "edge", 0.9)
            if phase and text_width(phase, SMALL_POINTS) < right - left:
                yield self.text(phase, (left + right) / 2, y + 14, "ink", extra='text-anchor="middle"')

    def _marks(self) -> Iterator[str]:
        peak, at = self._peak, self._peak.at
        x, y = self._x((self._peak_step + 0.5) / len(self._steps)), self._y(peak.bytes)
        label = f"{'peak' if peak.is_compilers else 'peak, about'} {bytes_text(peak.bytes)}"
        if at and at.site.line:
            label += f" at {shorten(file_of(at.site.line), 36)}"
        half = text_width(label, SMALL_POINTS) / 2
        yield self.line(f"M{_LEFT} {y}h{_WIDTH}", "ink", 0.8, "2 3")
        yield self.line(f"M{x} {y}V{self._y(0)}", "ink", 0.8)
        middle = min(max(x, _LEFT + half), _LEFT + _WIDTH - half)
        yield self.text(label, middle, y - 5, "ink", extra='text-anchor="middle" font-weight="bold"')
        if self._room:
            yield self.line(f"M{_LEFT} {self._y(self._room)}h{_WIDTH}", "ink", 2)

    def _legend(self) -> Iterator[str]:
        x, y = _LEFT + _WIDTH + 14, _TOP + 8
        yield self.text("At the peak", x, y, "faint")
        for kind, sizes in reversed(self._sizes.items()):
            y += _LEGEND_STEP
            yield f'<rect x="{x}" y="{y - 9}" width="10" height="10" {self.paint(fill=_COLOURS[kind])}/>'
            yield self.text(kind, x + 16, y, "ink", TITLE_POINTS)
            size = bytes_text(sizes[self._peak_step])
            yield self.text(size, _LEFT + _WIDTH + _LEGEND - 12, y, "faint", extra='text-anchor="end"')
        if self._chip and self._chip.memory:
            y += 2 * _LEGEND_STEP
            if self._room:
                yield self.line(f"M{x} {y - 4}h10", "ink", 2)
            yield self.text(f"the chip has {bytes_text(self._chip.memory)}", x + 16, y, "ink", TITLE_POINTS)
