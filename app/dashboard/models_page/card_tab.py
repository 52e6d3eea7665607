"""The Models page's tab that shows a model card."""

from dash import html

from app.core.names import join_names
from app.i18n import tr
from app.modeling.card import FeatureDomain, ModelCard
from app.services.model_registry import ModelRegistry
from app.services.task import ForecastTask
from app.ui import formatting, widgets
from app.ui.navigation import Component

MAX_LISTED_SUBJECTS = 30


def build_layout(registry: ModelRegistry, version: str, card: ModelCard) -> list[Component]:
    task = registry.task
    card_rows = [
        (tr("Method"), str(task.estimators[card.method].label)),
        (tr("Trained"), formatting.format_local_datetime(card.trained_at, registry.territory)),
        (tr("Trained by"), card.author),
        (tr("Territory"), card.territory),
        (tr("Data"), tr("Simulated data") if card.simulated else tr("Real data")),
        (tr("Training data"), join_names(card.subjects, MAX_LISTED_SUBJECTS) or formatting.BLANK),
        (tr("Rows"), formatting.format_count(card.row_count)),
        *((str(metric.label), metric.format_score(card.scores or {})) for metric in task.metrics),
        (tr("Directory"), str(registry.store.directory / version)),
    ]
    feature_rows = [
        (task.get_feature_label(name), _format_domain(task, name, domain))
        for name, domain in card.columns.items()
    ]
    feature_headings = [tr("Input"), tr("Training range")]
    sections = [
        widgets.build_card(tr("Model card"), widgets.build_table([], card_rows)),
        widgets.build_card(tr("Inputs"), widgets.build_table(feature_headings, feature_rows)),
    ]
    return [html.Div(sections, className="side-by-side")]


def _format_domain(task: ForecastTask, name: str, domain: FeatureDomain) -> str:
    if domain.categories:
        return ", ".join(domain.categories)
    if domain.minimum is None:
        return formatting.BLANK
    column = task.find_column(name)
    return formatting.format_range(
        formatting.format_measurement(domain.minimum, column),
        formatting.format_measurement(domain.maximum, column),
    )
