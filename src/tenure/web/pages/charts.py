"""The shapes and labels of the overview's charts, which a template draws as SVG."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import NamedTuple

from tenure.api.activity import Point
from tenure.model.times import describe
from tenure.web.pages.wording import counted, number, utc

_WAIT_TOPS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 4, 10, 20, 40, 60, 120, 240, 600, 1200, 3600, 7200)


class Chart(NamedTuple):
    title: str
    tone: str
    figure: str
    caption: str
    levels: list[str]
    """The labels of the top, the middle and the bottom."""
    line: str
    area: str
    labels: list[str]
    """One for each point. A point is one unit wide, and the chart is 100 high."""


def charts(points: Sequence[Point]) -> list[Chart]:
    attempts = sum(point.attempts for point in points)
    succeeded, failed = sum(point.succeeded for point in points), sum(point.failed for point in points)
    waited = sum((point.mean_wait or 0) * point.attempts for point in points)
    points = points[:-1]  # the last is still filling, and would always look like a drop
    each = f"per {describe(points[0].seconds)}"
    waits = [point.mean_wait or 0 for point in points]

    def chart(
        heading: tuple[str, str, str, str], values: Sequence[float], top: float, write: Callable[..., str]
    ) -> Chart:
        line = " ".join(f"{x + 0.5},{100 - 100 * value / top:.1f}" for x, value in enumerate(values))
        return Chart(
            *heading,
            levels=[write(top), write(top / 2), "0"],
            line=f"M{line}",
            area=f"M0.5,100 {line} {len(values) - 0.5},100z",
            labels=[f"{write(value)} at {utc(one.at)}" for one, value in zip(points, values, strict=True)],
        )

    def counts(heading: tuple[str, str, str, str], values: list[int]) -> Chart:
        return chart(heading, values, _round_top(max(values)), lambda value: number(int(value)))

    share = f"{failed / attempts:.1%} of {counted(attempts, 'attempt')}" if attempts else "no attempts"
    mean = describe(waited / attempts) if attempts else "–"
    wait_top = next((top for top in _WAIT_TOPS if top >= max(waits)), 3600 * _round_top(max(waits) / 3600))
    return [
        counts(
            ("Throughput", "succeeded", number(succeeded), f"succeeded, shown {each}"),
            [point.succeeded for point in points],
        ),
        counts(("Failures", "failed", number(failed), share), [point.failed for point in points]),
        chart(("Waiting time", "info", mean, "on average, from due to start"), waits, wait_top, describe),
    ]


def _round_top(highest: float) -> int:
    """A round number whose half is whole too."""
    tops = (digit * 10**power for power in count() for digit in (2, 4, 6, 10))
    return next(int(top) for top in tops if top >= highest)
