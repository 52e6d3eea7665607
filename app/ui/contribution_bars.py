"""The feature contributions to one prediction, as a table of bars that sum to the prediction."""

from collections.abc import Sequence
from dataclasses import dataclass

from dash import html

from app.i18n import tr
from app.modeling.explanation import round_to_total
from app.ui.navigation import Children, Component

MAX_BAR_COUNT = 6
MAX_EXTRA_DECIMALS = 2

type LabeledValue = tuple[Children, float]


@dataclass(frozen=True)
class NumberFormat:
    decimals: int
    """The minimum. More are shown if the total or every contribution is under one such unit."""
    unit: str
    """Appended to the baseline and the total. It includes any leading space."""


def _select_decimals(min_decimals: int, values: Sequence[float]) -> int:
    """Return the fewest decimals, from `min_decimals`, that give each of `values` a digit.

    Values that `MAX_EXTRA_DECIMALS` would not suffice for are ignored.
    """
    candidates = range(min_decimals, min_decimals + MAX_EXTRA_DECIMALS + 1)
    return max(
        next((decimals for decimals in candidates if abs(value) >= 10.0**-decimals), min_decimals)
        for value in values
    )


def build_contribution_bars(
    baseline: LabeledValue,
    contributions: Sequence[LabeledValue],
    total: LabeledValue,
    number_format: NumberFormat,
) -> Component:
    """Build a table of `baseline`, the largest `contributions`, their remainder and `total`.

    Values are rounded together, so that the displayed rows sum exactly to the displayed total.
    """
    max_contribution = max((abs(value) for _, value in contributions), default=0)
    decimals = _select_decimals(number_format.decimals, [total[1], max_contribution])
    resolution = 10.0**-decimals
    ranked = sorted(contributions, key=lambda contribution: -abs(contribution[1]))
    visible = [
        (label, value) for label, value in ranked[:MAX_BAR_COUNT] if abs(value) >= resolution / 2
    ]
    remainder = sum(value for _, value in ranked[len(visible) :])
    visible.append((tr("Everything else"), remainder))

    # A tick is one unit of the last displayed decimal.
    total_ticks = round(round(total[1], decimals) / resolution)
    baseline_ticks, *bar_ticks = round_to_total(
        [value / resolution for _, value in (baseline, *visible)], total_ticks
    )
    max_ticks = max(1, *map(abs, bar_ticks))

    def format_ticks(ticks: int, sign: str = "") -> str:
        return f"{ticks * resolution:{sign},.{decimals}f}" if ticks else "0"

    rows = [
        _build_row(baseline[0], None, format_ticks(baseline_ticks) + number_format.unit, "dimmed")
    ]
    for (label, _), ticks in zip(visible, bar_ticks, strict=True):
        rows.append(_build_row(label, _build_bar(ticks, max_ticks), format_ticks(ticks, "+")))
    rows.append(_build_row(total[0], None, format_ticks(total_ticks) + number_format.unit, "total"))
    return html.Table(html.Tbody(rows), className="contributions")


def _build_row(label: Children, bar: Component, value: str, class_name: str = "") -> html.Tr:
    cells = [
        html.Td(label),
        html.Td(bar, className="bar"),
        html.Td(value, className="contribution-value"),
    ]
    return html.Tr(cells, className=class_name)


def _build_bar(ticks: int, max_ticks: int) -> html.Div:
    """Build a bar that extends from the center of its cell, by at most half the cell's width."""
    style = {"width": f"{abs(ticks) / max_ticks * 50:.1f}%"}
    return html.Div(className="positive" if ticks > 0 else "negative", style=style)
