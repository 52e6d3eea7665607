"""The outage forecast's controls in the toolbar of the Storms page."""

import dash_mantine_components as dmc
from dash import html

from app.core.parameters import AreaLevel
from app.i18n import get_language, tr
from app.tasks.outage.bulletins import list_issue_times
from app.tasks.outage.pages.routes import PATH
from app.tasks.outage.presentation.headline import format_bulletin_label
from app.tasks.outage.presentation.report import build_report_url
from app.tasks.outage.storm_view import StormView
from app.tasks.outage.task import OUTAGE
from app.tasks.storms.areas import LEVEL_LABELS
from app.tasks.storms.hazard import MAX_SHIFT_KM, MAX_STRENGTH_CHANGE_PCT, Scenario
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.response_levels import ResponseLevels
from app.tasks.storms.storm import Storm
from app.ui import widgets
from app.ui.forecast_controls import TABLE_FORMATS, build_export_menu, build_run_export_urls
from app.ui.navigation import Component

OUTPUT_CONTROLS_ID = "storm-output-controls"


def build_controls(
    repository: StormRepository,
    storm: Storm | None,
    bulletin_id: int | None,
    view: StormView | None,
) -> list[Component]:
    """Build the controls for the selected `storm`, bulletin and forecast, each of them optional."""
    territory = repository.snapshot.territory
    items: list[Component] = []
    if storm and storm.bulletins:
        items.append(_build_bulletin_select(repository, storm, bulletin_id))
    if view and view.summary.wind_source == "track":
        items.append(_build_scenario_form(view.scenario))
    if view and view.has_counts:
        items.append(_build_levels_form(ResponseLevels.from_territory(territory)))
    return items


def build_output_controls(view: StormView, level: AreaLevel | None) -> list[Component]:
    """Build the export menu and the report link, for the areas of `level`."""
    url = build_report_url(view, get_language())
    if level:
        url += f"&level={level}"
    link = html.A(tr("Report"), href=url, target="_blank", className="button")
    return [link] if view.scenario else [_build_export_menu(view, level), link]


def _build_bulletin_select(
    repository: StormRepository, storm: Storm, bulletin_id: int | None
) -> Component:
    snapshot = repository.snapshot
    build_href = widgets.make_url_builder(PATH, territory=snapshot.territory.id, storm=storm.name)
    bulletins = storm.distinct_bulletins[::-1]
    labels_by_url = {
        build_href(bulletin=bulletin.id): format_bulletin_label(bulletin, time)
        for bulletin, time in zip(bulletins, list_issue_times(snapshot, bulletins), strict=True)
    }
    current_url = build_href(bulletin=bulletin_id)
    return widgets.build_link_select(tr("Bulletin"), labels_by_url, current_url, 190, "xs")


def _build_export_menu(view: StormView, level: AreaLevel | None) -> Component:
    # Without `level`, a run that was made with that option would not export its cells.
    cell_level = "cell" if OUTAGE.read_options(view.run.options).level else None
    formats = TABLE_FORMATS | {"GeoJSON": "geojson"}
    urls = build_run_export_urls(view.run.id, formats, level=cell_level)
    if level:
        level_name = str(LEVEL_LABELS[level]).lower()
        formats = {
            tr("By {level} ({format})", level=level_name, format=label): file_format
            for label, file_format in TABLE_FORMATS.items()
        }
        urls |= build_run_export_urls(view.run.id, formats, level=level)
    return build_export_menu(urls)


def _build_scenario_form(scenario: Scenario) -> Component:
    values = dict(scenario)
    fields = [
        ("north_km", tr("Km further north (minus for south)"), MAX_SHIFT_KM, 10),
        ("east_km", tr("Km further east (minus for west)"), MAX_SHIFT_KM, 10),
        ("stronger_pct", tr("Percent stronger (minus for weaker)"), MAX_STRENGTH_CHANGE_PCT, 5),
    ]
    inputs = [
        dmc.NumberInput(
            id=f"storm-{name}",
            label=label,
            value=values[name],
            size="xs",
            min=-limit,
            max=limit,
            step=step,
        )
        for name, label, limit, step in fields
    ]
    return widgets.build_popover_form(
        tr("Scenario"), inputs, tr("Run scenario"), "storm-apply-scenario"
    )


def _build_levels_form(levels: ResponseLevels) -> Component:
    description = tr("The outage rate at which each response level begins.")
    if levels.uses_defaults:
        description += " " + tr("These thresholds are examples, not an official standard.")
    inputs = [
        dmc.NumberInput(id=f"storm-level-{name}", label=name, value=percent, suffix="%", size="xs")
        for name, percent in zip(ResponseLevels.NAMES, levels.from_pct, strict=True)
    ]
    controls = [dmc.Text(description, size="xs", w=220), *inputs]
    return widgets.build_popover_form(
        tr("Level thresholds"), controls, tr("Save"), "storm-levels", widgets.ADMIN_ONLY_CLASS
    )


def build_track_form(storm: Storm | None) -> Component:
    """Build the track form. static/web/upload.js uploads pasted text under the storm's name."""
    storm_name = storm.name if storm and not storm.outcomes else ""
    prompt = tr("Paste the bulletin's table, with its date and its header.")
    controls = [
        widgets.build_upload_button("track", tr("Choose a file"), "light"),
        dmc.Text(tr("CSV, XLSX, or a CMA, JMA or ATCF file."), size="xs", c="dimmed"),
        dmc.Divider(),
        dmc.TextInput(id="pasted-name", label=tr("Storm name"), value=storm_name),
        dmc.Textarea(
            id="pasted-text", label=prompt, autosize=True, minRows=5, maxRows=10, w=440, maw="80vw"
        ),
        dmc.Button(tr("Preview import"), variant="light", **{"data-paste": "track"}),
    ]
    return widgets.build_popover(
        tr("Add a track"),
        widgets.DISPATCHER_ONLY_CLASS,
        dmc.PopoverDropdown(dmc.Stack(controls, gap="xs")),
        id="paste-popover",
        keepMounted=True,  # Keeps the pasted text, so that it can be corrected after the preview.
        zIndex=150,
    )
