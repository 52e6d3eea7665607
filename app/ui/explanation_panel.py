"""The panel that explains one prediction: a header, then its feature contributions."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from dash import html

from app.core.errors import AppError
from app.i18n import tr
from app.modeling.explanation import Explanation
from app.services.task import ForecastTask
from app.ui import formatting, widgets
from app.ui.contribution_bars import LabeledValue
from app.ui.navigation import Component


def build_explanation_card(panel_id: str, children: Sequence[Component]) -> Component:
    """Build the container whose `children` a callback replaces when another row is selected."""
    # It may scroll, so the keyboard must be able to focus it.
    return html.Section(list(children), id=panel_id, className="card", tabIndex=0)


def build_explanation(
    header: Sequence[Component], build_body: Callable[[], Sequence[Component]]
) -> list[Component]:
    """Return `header`, followed by the result of `build_body` or by its `AppError` as a warning.

    The header needs only the stored forecast, so it is still shown after the model is deleted.
    """
    try:
        return [*header, *build_body()]
    except AppError as error:
        return [*header, widgets.build_warning(error)]


def build_prediction_header(title: str, low: str, high: str, suffix: str = "") -> list[Component]:
    """Build `title` above the prediction interval from the formatted `low` to `high`."""
    interval = tr("80% range: {range}", range=formatting.format_range(low, high))
    return [
        html.H2(title, className="forecast-summary"),
        html.P(interval + suffix, className="dimmed"),
    ]


def list_contributions(
    task: ForecastTask,
    explanation: Explanation,
    feature_values: Mapping[Any, object],
    *,
    scale: float = 1,
    label_only: Collection[str] = (),
) -> list[LabeledValue]:
    """Return the contributions to the first row of `explanation`, multiplied by `scale`.

    Each label includes the feature's entry in `feature_values`, unless it is in `label_only`.
    """
    contributions: list[LabeledValue] = []
    for key, contribution in explanation.contributions.iloc[0].items():
        feature = str(key)
        text = task.get_feature_label(feature)
        label = (
            text
            if feature in label_only
            else widgets.build_feature_label(
                text, feature_values[feature], task.find_column(feature)
            )
        )
        contributions.append((label, scale * contribution))
    return contributions
