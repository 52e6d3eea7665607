"""The two rows above every view of a storm: its identity with the imports, and the view tabs."""

from collections.abc import Mapping

from dash import html

from app.i18n import LazyText, tr
from app.tasks.outage.pages.layout import ViewContent
from app.tasks.outage.pages.routes import PATH
from app.tasks.outage.pages.toolbar import build_track_form
from app.tasks.outage.presentation.tables import LEVEL_SEVERITIES
from app.tasks.situation.landfall import Passage
from app.tasks.situation.phase import Phase, find_phase
from app.tasks.situation.status import StormStatus
from app.tasks.storms.importers.outages import OUTAGES_FILE
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.response_levels import ResponseLevels
from app.tasks.storms.storm import Storm
from app.ui import formatting, widgets
from app.ui.navigation import Component
from app.ui.tabs import build_link_tabs


def build_toolbar(repository: StormRepository, status: StormStatus | None) -> Component:
    """Build the storm's name, phase and identity, followed by the buttons that import its data."""
    storm = status.storm if status else None
    is_live = status is not None and status.is_live
    uploads = [
        build_track_form(storm),
        widgets.build_upload_button(
            "storm", tr("Upload storm data"), "default" if is_live else "filled"
        ),
    ]
    if status and repository.has_cells:
        variant = "filled" if is_live else "default"
        uploads.append(widgets.build_upload_button(OUTAGES_FILE.name, tr("Upload counts"), variant))
    # A refresh would remount the later items if their positions depended on the storm.
    items = [
        html.H1(tr("Storms")),
        _build_storm_select(repository, storm) if repository.storms else None,
        html.Div(build_badges(status) if status else [], className="toolbar-group"),
        build_identity(status) if status else None,
        html.Div(uploads, className="storm-actions"),
    ]
    return html.Div(items, id="storm-toolbar", className="toolbar")


def _format_storm_label(repository: StormRepository, storm: Storm, is_selected: bool) -> str:
    if not storm.outcomes and not storm.live_counts:
        return storm.name
    phase = find_phase(repository, storm)
    if phase is Phase.CLOSED:
        return tr("{storm} (past)", storm=storm.name)
    if is_selected or phase is Phase.APPROACHING:  # The selected storm has a badge.
        return storm.name
    return f"{storm.name} · {phase.label}"


def _build_storm_select(repository: StormRepository, selected_storm: Storm | None) -> Component:
    build_href = widgets.make_url_builder(PATH, territory=repository.snapshot.territory.id)
    labels_by_url = {
        build_href(storm=storm.name): _format_storm_label(
            repository, storm, storm is selected_storm
        )
        for storm in reversed(repository.storms)
    }
    current_url = build_href(storm=selected_storm.name) if selected_storm else None
    return widgets.build_link_select(tr("Storm"), labels_by_url, current_url, width=185)


def build_badges(status: StormStatus) -> list[Component]:
    """Build the badge of the phase and, if one is reached, that of the response level."""
    badges: list[Component] = [html.Span(str(status.phase.label), className="badge phase")]
    if level := status.response_level:
        title = tr("Suggested response")
        if ResponseLevels.from_territory(status.territory).uses_defaults:
            title = tr("{label} ({detail})", label=title, detail=tr("example thresholds"))
        label = tr("Level {level}", level=level)
        badge = widgets.build_severity_badge(LEVEL_SEVERITIES[level], label)
        badges.append(html.Span(badge, className="level", title=title))
    return badges


def build_identity(status: StormStatus) -> Component:
    """Build the storm's intensity above its landfall or closest approach, if it has a track.

    The intensity is that of the newest bulletin, until the track has an observed passage.
    """
    outline = status.outline
    if outline is None:
        return None
    passage = outline.passage
    intensity = outline.intensity if passage.is_expected else passage.intensity
    time = formatting.format_short_datetime(outline.time if passage.is_expected else passage.time)
    first_line: list[Component] = [
        html.Strong(
            intensity.describe(), className=f"key-class grade-{intensity.storm_class.grade}"
        ),
        " ",
        html.Span(tr("at {time}", time=time), className="dimmed"),
    ]
    text = _describe_passage(status, passage)
    lines = [
        html.Div(first_line),
        html.Div(text, className=widgets.get_value_class(None, passage.is_expected), title=text),
    ]
    return html.Div(lines, className="storm-identity")


def _describe_passage(status: StormStatus, passage: Passage) -> str:
    time = formatting.format_short_datetime(passage.time)
    if status.phase is Phase.CLOSED:
        time = f"{passage.time.year}-{time}"
    values = {"time": time, "location": passage.describe_location()}
    match passage.is_landfall, passage.is_expected:
        case True, True if passage.is_due(status.phase, status.totals):
            return tr("Landfall was forecast for {time}, {location}", **values)
        case True, True:
            return tr("Landfall expected {time}, {location}", **values)
        case True, False:
            return tr("Made landfall {time}, {location}", **values)
        case False, True:
            return tr("Closest approach forecast for {time}, {location}", **values)
        case _:
            return tr("Closest approach {time}, {location}", **values)


def build_view_bar(
    status: StormStatus, labels: Mapping[str, LazyText], view: str, content: ViewContent
) -> Component:
    """Build the view tabs, followed by the controls of the selected view's `content`."""
    build_href = widgets.make_url_builder(
        PATH, territory=status.territory.id, storm=status.storm.name
    )
    controls = [
        html.Div(list(content.controls), className="toolbar-group"),
        *content.output_controls,
    ]
    children = [
        build_link_tabs(labels, view, build_href),
        html.Div(controls, className="storm-actions"),
    ]
    return html.Div(children, id="storm-view-bar")
