"""The Models page's tab for a method that cleans its training data."""

from dash import html

from app.i18n import tr
from app.modeling.card import ModelCard
from app.modeling.diagnostics import ModelDiagnostics
from app.services.task import ForecastTask
from app.tasks.wind.methods.base import CleaningDiagnostics
from app.tasks.wind.pages.quality_tabs import OUTLIER_FLAG_LABELS
from app.ui import formatting, widgets
from app.ui.navigation import Component


def build_cleaning_tab(
    task: ForecastTask, card: ModelCard, diagnostics: ModelDiagnostics
) -> list[Component]:
    """Build the published metrics of each compared method, and the outlier counts of each farm."""
    metrics = task.published_metrics
    scores_by_method = {card.method: card.scores or {}, **diagnostics.comparison_scores}
    score_table = widgets.build_numeric_table(
        [tr("Method"), *(str(metric.label) for metric in metrics)],
        [
            [str(task.estimators[name].label), *(metric.format_score(scores) for metric in metrics)]
            for name, scores in scores_by_method.items()
        ],
        id="paper-errors",
    )
    counts_by_farm = CleaningDiagnostics.model_validate(diagnostics.estimator_diagnostics).root
    outlier_table = widgets.build_numeric_table(
        [tr("Farm or turbine"), tr("Input"), *map(str, OUTLIER_FLAG_LABELS.values())],
        [
            [series_id, task.get_feature_label(column), *map(formatting.format_count, counts)]
            for series_id, counts_by_column in counts_by_farm.items()
            for column, counts in counts_by_column.items()
        ],
    )
    hint = tr("The Wind page has each farm's power curve, and the estimate of expected power.")
    return [
        widgets.build_card(tr("Cleaned and raw readings, 16 steps ahead"), score_table),
        widgets.build_card(tr("Readings kept or replaced by cleaning"), outlier_table),
        html.P(hint, className="dimmed"),
    ]
