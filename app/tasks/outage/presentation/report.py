"""The report of one outage forecast, as an A4 page, and the parts that other reports reuse."""

from collections.abc import Sequence
from urllib.parse import urlencode

from app.core.clock import get_current_time
from app.core.parameters import AreaLevel
from app.i18n import LANGUAGES, get_language, tr
from app.services.current_forecast import get_current_forecast
from app.tasks.outage.bulletins import list_issue_times
from app.tasks.outage.presentation import headline, layers, review_text, tables
from app.tasks.outage.presentation.static_map import MapLabel, render_static_map
from app.tasks.outage.presentation.track_geometry import CONE_PROBABILITY, TrackOverlay, iter_cones
from app.tasks.outage.service import StormContext, TableName
from app.tasks.outage.storm_view import StormView
from app.tasks.outage.task import OUTAGE
from app.ui import formatting
from app.ui.document import Table, format_partial_title
from app.ui.table_format import GridColumn
from app.web.templates import render_template

# These limits make the report fit on one sheet.
MAX_ROWS: dict[TableName, int] = {"districts": 10, "cells": 10, "sites": 6, "farms": 3}
MAX_CHANGE_ROWS = 6
MAX_BULLETIN_ROWS = 6


def build_report_url(view: StormView, language: str, level: AreaLevel | None = None) -> str:
    level_query = {"level": level} if level else {}
    query = urlencode({"language": language, **level_query, **view.scenario.changes})
    return f"/api/v1/outage/runs/{view.run.id}/report?{query}"


def render_report(storm_context: StormContext, place_labels: Sequence[MapLabel] = ()) -> str:
    """Render the report in the current language. `place_labels` has the most important first."""
    view = storm_context.view
    bulletin = storm_context.bulletin
    (issue_time,) = list_issue_times(storm_context.repository.snapshot, [bulletin])
    layer = layers.LAYERS[layers.get_default_layer_name(view)]
    review = storm_context.review
    badges = []
    if view.summary.simulated:
        badges.append(tr("Simulated data"))
    if view.scenario:
        badges.append(headline.describe_scenario(view.scenario))
    return render_template(
        "report.html",
        title=tr("{storm}: outage forecast report", storm=view.run.subject),
        subtitle_parts=[
            storm_context.territory.name,
            headline.format_bulletin_label(bulletin, issue_time),
            *headline.describe_source(storm_context),
        ],
        badges=badges,
        statistics=headline.list_statistics(storm_context),
        review_sentences=review_text.describe_review(review) if review else [],
        notices=list_notices(storm_context),
        map_svg=render_static_map(storm_context, place_labels),
        legend_title=layer.legend_title,
        legend_steps=list(zip(layer.scale.colors, ["", *layer.scale.labels], strict=True)),
        map_caption=_describe_track_marks(storm_context) if view.hazard else "",
        tables=_list_tables(storm_context),
        footer=describe_run(storm_context),
        print_label=tr("Print"),
        links={
            name: build_report_url(view, code, storm_context.requested_level)
            for code, name in LANGUAGES.items()
            if code != get_language()
        },
    )


def _describe_track_marks(storm_context: StormContext) -> str:
    overlay = TrackOverlay.from_forecast(storm_context)
    outer, middle, inner = overlay.scale.ring_thresholds
    text = tr(
        "Wind rings: {outer}, {middle} and {inner}.",
        outer=outer.label,
        middle=middle.label,
        inner=inner.label,
    )
    if list(iter_cones(overlay)):
        text += " " + tr("Shaded: the {share:.0%} cone.", share=CONE_PROBABILITY)
    return text


def list_notices(storm_context: StormContext) -> list[str]:
    """Return the forecast's warnings, after a notice if it is not the current forecast."""
    notices = [str(text) for text in OUTAGE.list_warnings(storm_context.view.summary)]
    storm = storm_context.storm
    if storm.outcomes or not storm.bulletins:
        return notices
    snapshot = storm_context.repository.snapshot
    current = get_current_forecast(storm_context.context, snapshot, OUTAGE, storm.name)
    if current.run is None or current.run.id != storm_context.view.run.id:
        notices.insert(0, tr("This is not the latest forecast for this storm."))
    elif current.stale_reason:
        notices.insert(0, str(current.stale_reason.describe(OUTAGE)))
    return notices


def describe_run(storm_context: StormContext) -> str:
    run = storm_context.view.run
    territory = storm_context.territory
    return tr(
        "Forecast {run}, made {time} by {author} with model {model}. "
        "Written {now}. Times are {zone}.",
        run=run.id,
        time=formatting.format_local_datetime(run.created_at, territory),
        author=run.author,
        model=run.model_version or formatting.BLANK,
        now=formatting.format_local_datetime(get_current_time(), territory),
        zone=territory.timezone,
    )


def _list_tables(storm_context: StormContext) -> list[Table]:
    report_tables = [
        build_ranked_table(storm_context, tables.get_main_table_name(storm_context.view)),
        build_ranked_table(storm_context, "sites"),
        build_error_table(storm_context) or _build_change_table(storm_context),
        build_ranked_table(storm_context, "farms"),
    ]
    return [table for table in report_tables if table]


def build_ranked_table(
    storm_context: StormContext, name: TableName, max_rows: int | None = None
) -> Table | None:
    """Build the worst affected rows of a table, or return None if it is empty."""
    table = tables.get_sorted_table(storm_context, name)
    if table.empty:
        return None
    columns = tables.list_columns(storm_context, name)
    top_rows = table[: max_rows or MAX_ROWS[name]]
    if name == "districts" and top_rows["low"].notna().any():
        bounds = zip(top_rows["low"], top_rows["high"], strict=True)
        intervals = [headline.format_approximate_range(low, high) for low, high in bounds]
        top_rows = top_rows.assign(interval=intervals)
        # Insert them after the forecast count.
        columns[2:2] = [GridColumn("interval", tr("80% range"), str), tables.SEVERE_PROBABILITY]
    return Table.from_frame(tables.get_title(storm_context, name), top_rows, columns, len(table))


def build_error_table(storm_context: StormContext) -> Table | None:
    """Build the error of the latest ex-ante forecasts of a reviewed storm."""
    review = storm_context.review
    if review is None or storm_context.view.scenario:
        return None
    ex_ante_reviews = [bulletin for bulletin in review.bulletins if bulletin.is_ex_ante]
    if not ex_ante_reviews:
        return None
    latest_reviews = ex_ante_reviews[-MAX_BULLETIN_ROWS:]
    title = format_partial_title(tr("Error by bulletin"), len(latest_reviews), len(ex_ante_reviews))
    headings, rows = review_text.format_bulletin_errors(storm_context, latest_reviews)
    return Table(title=title, headings=headings, rows=rows)


def _build_change_table(storm_context: StormContext) -> Table | None:
    changes = storm_context.changes
    if changes.empty or not changes["change"].any():
        return None
    table = changes[changes["change"] != 0]
    if storm_context.view.scenario:
        title = tr("Change against the forecast")
    else:
        title = tr("Change since the last bulletin")
    return Table.from_frame(title, table[:MAX_CHANGE_ROWS], tables.CHANGE_COLUMNS, len(table))
