"""Plot the time of a call against a size, on logarithmic axes, as SVG with real text."""

import math
from collections.abc import Iterator, Sequence

from graphtool.errors import shorten
from graphtool.renderers.picture.markup import xml_text
from graphtool.renderers.picture.style import BOX_POINTS, SMALL_POINTS, TITLE_POINTS
from graphtool.renderers.reports.canvas import Canvas, text_width
from graphtool.renderers.reports.timings import series_labels, target_labels
from graphtool.run.bench.results import BenchReport, Row, Series
from graphtool.support.units import seconds_text

_LEFT, _TOP, _WIDTH, _LEAST_HEIGHT, _BOTTOM = 58, 42, 400, 250, 66
_INSET, _LEGEND_STEP, _LEGEND_SAMPLE = 14, 17, 26
_COLOURS = {
    "jax-jit": "contraction-line",
    "jax-eager": "collective-line",
    "autograph": "reduction-line",
    "numpy": "added-line",
    "numba": "random-line",
}
# A colour is an engine and dashes are a target. The marks tell the engines apart without colour.
_DASHES = ("none", "7 3", "1.5 3", "7 3 1.5 3", "3 3", "12 3")
_MARKS = (
    "m-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0",
    "m-2.7-2.7h5.4v5.4h-5.4z",
    "m0-3.8l3.8 3.8-3.8 3.8-3.8-3.8z",
    "m0-3.8l3.6 6.4h-7.2z",
    "m0 3.8l3.6-6.4h-7.2z",
)


def sweep_svg(report: BenchReport) -> str:
    return _SweepPlot(report).svg()


class _SweepPlot(Canvas):
    def __init__(self, report: BenchReport) -> None:
        super().__init__()
        assert report.sweep
        self._report, self._sweep = report, report.sweep
        self._curves = {series: curve for series, curve in report.curves().items() if curve}
        self._labels = {series: shorten(label, 48) for series, label in series_labels(report).items()}
        self._height = max(_LEAST_HEIGHT, _LEGEND_STEP * len(self._curves))
        times = [each for row in report.timed for each in row.timing.quartiles] + [report.dispatch_floor or 1e-6]
        self._decades = range(math.floor(math.log10(min(times))), math.floor(math.log10(max(times))) + 2)

    def svg(self) -> str:
        targets = list(target_labels(self._report).values())
        title = f"Time of one call of {shorten(targets[0], 40)}" if len(targets) == 1 else "Time of one call"
        legend = max((text_width(self._labels[each], TITLE_POINTS) for each in self._curves), default=0)
        width, height = round(_LEFT + _WIDTH + _LEGEND_SAMPLE + legend + 36), _TOP + self._height + _BOTTOM
        body = [
            self.text(title, _LEFT, 24, "ink", BOX_POINTS + 1, extra='font-weight="bold"'),
            *self._axes(),
            *self._series(),
            self.text(self._caption(), _LEFT, height - 12, "faint"),
        ]
        return self.document(title, width, height, body)

    def _caption(self) -> str:
        machine = self._report.machine
        dispatch = {True: ", async dispatch on", False: ", async dispatch off", None: ""}[machine.async_dispatch]
        return f"Medians and quartiles, on log axes. JAX {machine.versions['JAX']} on {machine.device}{dispatch}."

    def _x(self, size: float) -> float:
        low, high = self._sweep.sizes[0], self._sweep.sizes[-1]
        return round(_LEFT + _INSET + (_WIDTH - 2 * _INSET) * math.log(size / low) / math.log(high / low), 1)

    def _y(self, seconds: float) -> float:
        return round(_TOP + self._height * (self._decades[-1] - math.log10(seconds)) / (len(self._decades) - 1), 1)

    def _axes(self) -> Iterator[str]:
        bottom, taken = _TOP + self._height, 0.0
        for decade in self._decades:
            y = self._y(10.0**decade)
            yield self.line(f"M{_LEFT} {y}h{_WIDTH}", "scope-line", 0.6)
            yield self.text(seconds_text(10.0**decade), _LEFT - 7, y + 3.5, "faint", extra='text-anchor="end"')
        for size in self._sweep.sizes:
            x, half = self._x(size), text_width(f"{size:,}", SMALL_POINTS) / 2
            yield self.line(f"M{x} {_TOP}V{bottom + 4}", "scope-line", 0.6)
            if x - half > taken:
                taken = x + half + 6
                yield self.text(f"{size:,}", x, bottom + 16, "faint", extra='text-anchor="middle"')
        name = shorten(self._sweep.name)
        yield self.text(name, _LEFT + _WIDTH / 2, bottom + 33, "ink", TITLE_POINTS, 'text-anchor="middle"')
        if floor := self._report.dispatch_floor:
            y = self._y(floor)
            yield self.line(f"M{_LEFT} {y}h{_WIDTH}", "edge", 0.9, "2 3")
            yield self.text("jit dispatch floor", _LEFT + _WIDTH - 3, y + 11, "faint", extra='text-anchor="end"')

    def _series(self) -> Iterator[str]:
        # The legend is in the order in which the curves end.
        def end(series: Series) -> tuple[int, float]:
            last = max(self._curves[series])
            return last, -self._curves[series][last].timing.median

        for place, series in enumerate(sorted(self._curves, key=end)):
            yield f'<g class="series">{"".join(self._curve(series, list(self._curves[series].values()), place))}</g>'

    def _curve(self, series: Series, rows: Sequence[Row], place: int) -> Iterator[str]:
        colour, mark = _COLOURS[series.engine], _MARKS[list(_COLOURS).index(series.engine)]
        dashes = _DASHES[list(target_labels(self._report)).index(series.target) % len(_DASHES)]
        points = [f"{self._x(row.size or 1)} {self._y(row.timing.median)}" for row in rows]
        x, y = _LEFT + _WIDTH + 14, _TOP + 6 + place * _LEGEND_STEP
        yield self.line(f"M{'L'.join(points)}M{x} {y}h{_LEGEND_SAMPLE}", colour, 1.7, dashes)
        for row, point in zip(rows, points, strict=True):
            low, high = map(self._y, row.timing.quartiles)
            tip = xml_text(f"{self._labels[series]} at {row.size:,}: {seconds_text(row.timing.median)}")
            yield self.line(f"M{self._x(row.size or 1)} {low}V{high}", colour, 1)
            yield f'<path d="M{point}{mark}" {self.paint(fill=colour)}><title>{tip}</title></path>'
        yield f'<path d="M{x + _LEGEND_SAMPLE} {y}{mark}" {self.paint(fill=colour)}/>'
        yield self.text(self._labels[series], x + _LEGEND_SAMPLE + 9, y + 3.8, "ink", TITLE_POINTS)
