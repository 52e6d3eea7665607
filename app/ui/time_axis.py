"""The current time on a chart's time axis: the "now" line, and presets for the visible period."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import Self

import plotly.graph_objects as go
from dash import html

from app.core.clock import get_local_time
from app.db.tables import Territory
from app.i18n import LazyText, tr
from app.ui import charts
from app.ui.navigation import Component

PERIOD_PARAMETER = "period"
ALL_PERIOD = ""
PERIOD_LABELS = {
    "today": LazyText("Today"),
    "tomorrow": LazyText("Tomorrow"),
    ALL_PERIOD: LazyText("All"),
}
DAY_OFFSETS = {"today": 0, "tomorrow": 1}
NOW_STEP_MINUTES = 5
"""The line moves in steps, so that a page's refresh each minute does not redraw the chart."""


@dataclass(frozen=True)
class TimeAxis:
    """A chart's time axis. All times are naive, and local to the territory."""

    start: datetime
    end: datetime
    """With `start`, the extent of the plotted data."""
    now: datetime
    requested_period: str = ALL_PERIOD

    @classmethod
    def create(
        cls, territory: Territory, start: datetime, end: datetime, period: str = ALL_PERIOD
    ) -> Self:
        """Create the axis at the current time. `period` is the URL's `PERIOD_PARAMETER`."""
        now = get_local_time(territory.timezone)
        minute = now.minute - now.minute % NOW_STEP_MINUTES
        return cls(start, end, now.replace(minute=minute, second=0, microsecond=0), period)

    @property
    def ranges(self) -> Mapping[str, tuple[datetime, datetime]]:
        """The first and last time of each preset that has plotted data."""
        ranges = {}
        for period, day_offset in DAY_OFFSETS.items():
            midnight = datetime.combine(self.now.date() + timedelta(days=day_offset), time.min)
            next_midnight = midnight + timedelta(days=1)
            if self.start < next_midnight and midnight < self.end:
                ranges[period] = (midnight, next_midnight)
        return ranges

    @property
    def period(self) -> str:
        """`requested_period` if it has plotted data, and otherwise `ALL_PERIOD`."""
        return self.requested_period if self.requested_period in self.ranges else ALL_PERIOD

    def apply_to(self, figure: go.Figure) -> go.Figure:
        """Add the "now" line if it is in view, and show `period`. Return `figure`."""
        start, end = self.ranges.get(self.period, (self.start, self.end))
        if start <= self.now <= end:
            position = {"x0": self.now, "x1": self.now, "yref": "paper", "y0": 0, "y1": 1}
            label = {"text": " " + tr("Now"), "textposition": "end", "textangle": 0}
            figure.add_shape(
                type="line",
                name="now",
                line={"color": charts.NEUTRAL_COLOR, "width": 1.5},
                label={**label, "xanchor": "left", "yanchor": "top", "font": {"size": 11}},
                **position,
            )
        axis = figure.layout.xaxis
        # Another preset resets the user's zoom.
        axis.uirevision = f"{figure.layout.uirevision} {self.period}"
        if self.period:
            axis.range = (start, end)
        return figure

    def build_presets(self) -> Component:
        """Build the buttons with which static/web/query.js sets `PERIOD_PARAMETER`."""
        buttons = [
            html.Button(
                str(label),
                value=period,
                disabled=period != ALL_PERIOD and period not in self.ranges,
                **{  # type: ignore[arg-type]
                    "data-query-name": PERIOD_PARAMETER,
                    "aria-pressed": str(period == self.period).lower(),
                },
            )
            for period, label in PERIOD_LABELS.items()
        ]
        return html.Div(buttons, className="presets", role="group")
