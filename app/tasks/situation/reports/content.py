"""Builds a `Report` in the current language, with the sections that suit the storm's phase."""

from datetime import datetime

from app.i18n import LazyText, get_language, tr
from app.tasks.outage.presentation import headline, review_text, tables
from app.tasks.outage.presentation import report as outage_report
from app.tasks.outage.service import StormContext
from app.tasks.restoration.service import RestorationView
from app.tasks.restoration.task import RESTORATION
from app.tasks.situation.estimates import presentation
from app.tasks.situation.estimates.schemas import ReviewStatus
from app.tasks.situation.phase import Phase
from app.tasks.situation.reports import prose
from app.tasks.situation.reports.facts import ReportFacts
from app.tasks.situation.reports.schemas import Report, ReportForm
from app.tasks.storms.areas import LEVEL_LABELS, list_levels
from app.ui import formatting
from app.ui.document import Block, Paragraph, Section, Statistics, Table
from app.ui.table_format import GridColumn, format_table

MAX_AREA_ROWS = 150
MAX_SITE_ROWS = 30
CHINESE_NUMERALS = "一二三四五六七八九十"

CUSTOMERS = GridColumn("customers", LazyText("Customers"), formatting.format_count)
OUT_NOW = GridColumn("out_now", LazyText("Customers out now"), formatting.format_count)
PEAK = GridColumn("peak", LazyText("Highest count"), formatting.format_count)
RESTORED = GridColumn("restored_share", LazyText("Already restored"), prose.format_restored_share)
RESTORED_AT = GridColumn(
    "restored_90_at", LazyText("90% restored at"), formatting.format_short_datetime
)
FINAL = GridColumn("final", LazyText("Customers interrupted"), formatting.format_count)
RESTORATION_COLUMNS = (
    GridColumn("peak", LazyText("Forecast peak"), formatting.format_approximate),
    *(
        GridColumn(name, label, formatting.format_short_datetime)
        for name, label in {
            "restored_90_at": LazyText("90% restored by"),
            "restored_90_early": LazyText("Early (80% range)"),
            "restored_90_late": LazyText("Late (80% range)"),
        }.items()
    ),
)


def build_report(facts: ReportFacts, form: ReportForm, time: datetime) -> Report:
    """Build the report as of the local `time`. `form` must have its defaults filled in."""
    candidates = [
        _build_storm_section(facts),
        _build_actual_section(facts),
        _build_site_section(facts),
        _build_outage_section(facts),
        _build_restoration_section(facts),
        _build_estimate_section(facts),
        Section(
            title=tr("Measures taken"),
            blocks=[Paragraph(text=form.measures or tr("None have been recorded."))],
        ),
    ]
    sections = [section for section in candidates if section]
    for index, section in enumerate(sections):
        number = f"{CHINESE_NUMERALS[index]}、" if get_language() == "zh" else f"{index + 1}. "
        section.title = number + section.title
    return Report(
        title=_write_title(facts),
        issuing_unit=form.issuing_unit or "",
        issue_time=prose.format_issue_time(time),
        badges=[tr("Simulated data")] if facts.is_simulated else [],
        summary=prose.write_summary(facts),
        sections=sections,
        sign_off=[
            tr("Drafted by: {name}", name=form.drafted_by),
            tr("Checked by: {name}", name=form.checked_by),
            tr("Approved by: {name}", name=form.approved_by),
        ],
        footer=tr(
            "Galegrid · {territory} · Times are {zone}.",
            territory=facts.territory.name,
            zone=facts.territory.timezone,
        ),
    )


def _write_title(facts: ReportFacts) -> str:
    storm = facts.storm.name
    match facts.phase:
        case Phase.APPROACHING:
            return tr("{storm}: preparedness report", storm=storm)
        case Phase.UNDER_WAY:
            return tr("{storm}: impact report", storm=storm)
        case Phase.RESTORING:
            return tr("{storm}: restoration report", storm=storm)
        case Phase.CLOSED:
            return tr("{storm}: final report", storm=storm)


def _get_area_column(facts: ReportFacts) -> GridColumn:
    return GridColumn("area", LEVEL_LABELS[facts.level], presentation.format_area_name)


def _build_notices(texts: list[str]) -> list[Block]:
    return [Paragraph(text=text, style="notice") for text in texts]


def _build_storm_section(facts: ReportFacts) -> Section:
    if facts.outline:
        text = prose.describe_storm(facts, facts.outline)
    else:
        text = tr("No track has been imported, so the storm's class and landfall are not known.")
    return Section(title=tr("The storm"), blocks=[Paragraph(text=text)])


def _build_actual_section(facts: ReportFacts) -> Section | None:
    if facts.totals is None and facts.final_total is None:
        return None
    columns = [_get_area_column(facts), CUSTOMERS]
    if facts.final_total is not None:
        columns.append(FINAL)
    title = tr("Final counts")
    if facts.totals:
        title = tr("Counted at {time}", time=prose.format_time(facts.totals.counted_at))
        columns += [PEAK, OUT_NOW, RESTORED]
        if facts.phase is Phase.CLOSED:
            columns.append(RESTORED_AT)
    areas = facts.actual_areas[: 0 if facts.level == "total" else None]
    table = Table.from_frame(title, areas[:MAX_AREA_ROWS], columns, len(areas))
    table.total_row = [tr("Total"), *format_table(facts.actual_total, columns[1:])[1][0]]
    blocks: list[Block] = [table]
    if facts.totals and len(areas) > 1:
        text = tr(
            "Areas reach their highest counts at different times, so these need not add up to the "
            "total's. A dash means that there is no value."
        )
        blocks.append(Paragraph(text=text, style="dimmed"))
    return Section(title=tr("Outages and restoration (actual)"), blocks=blocks)


def _build_site_section(facts: ReportFacts) -> Section | None:
    sites = facts.counted_sites
    if sites.empty:
        return None
    affected = sites[sites["outage_rate"] > 0]
    sentences = [
        tr(
            "{count:,} of {total:,} critical sites are in cells with customers out.",
            count=len(affected),
            total=len(sites),
        )
    ]
    if unknown_count := sites["outage_rate"].isna().sum():
        sentences.append(tr("There is no count for {count:,} of the sites.", count=unknown_count))
    if len(affected):
        sentences.append(tr("Each site's own supply remains to be confirmed."))
    blocks: list[Block] = [Paragraph(text=prose.join_sentences(sentences))]
    if len(affected):
        columns = [
            tables.SITE_NAME,
            *([tables.SITE_PRIORITY] if "priority" in sites else []),
            GridColumn("outage_rate", tr("Outage rate of its cell"), formatting.format_fraction),
        ]
        title = str(tables.TITLES["sites"])
        blocks.append(Table.from_frame(title, affected[:MAX_SITE_ROWS], columns, len(affected)))
    return Section(title=tr("Critical sites (actual)"), blocks=blocks)


def _build_outage_section(facts: ReportFacts) -> Section | None:
    """Build the whole forecast until outages are counted, and then only its total or its review."""
    outage = facts.outage_context
    title = tr("Outages (forecast)")
    if outage is None:
        if facts.totals or facts.phase is Phase.CLOSED:
            return None
        return Section(title=title, blocks=[Paragraph(text=tr("There is no outage forecast yet."))])
    blocks: list[Block | None]
    if facts.phase is Phase.CLOSED and outage.review:
        title, *sentences = review_text.describe_review(outage.review)
        blocks = [
            Paragraph(text=prose.join_sentences(sentences)),
            outage_report.build_error_table(outage),
        ]
    elif facts.totals and facts.phase is not Phase.APPROACHING:
        sentences = prose.describe_outage_forecast(outage.view.summary)
        if not sentences:
            return None
        caveat = tr("For reference, from the weather alone and not corrected by the counts:")
        blocks = [Paragraph(text=prose.join_sentences([caveat, *sentences]))]
    else:
        blocks = _list_outage_blocks(outage)
    blocks.append(Paragraph(text=outage_report.describe_run(outage), style="dimmed"))
    return Section(title=title, blocks=[block for block in blocks if block], is_forecast=True)


def _list_outage_blocks(outage: StormContext) -> list[Block | None]:
    return [
        Statistics(items=headline.list_statistics(outage)),
        *_build_notices(outage_report.list_notices(outage)),
        outage_report.build_ranked_table(
            outage, tables.get_main_table_name(outage.view), MAX_AREA_ROWS
        ),
        outage_report.build_ranked_table(outage, "sites", MAX_SITE_ROWS),
        outage_report.build_ranked_table(outage, "farms"),
    ]


def _build_restoration_section(facts: ReportFacts) -> Section | None:
    view = facts.restoration_view
    if view is None:
        return None
    summary = view.summary
    notices = [str(text) for text in RESTORATION.list_warnings(summary)]
    if stale_reason := facts.restoration.stale_reason:
        notices.insert(0, str(stale_reason.describe(RESTORATION)))
    blocks: list[Block] = [
        Paragraph(text=prose.describe_restoration_forecast(summary.total, summary.origin)),
        *_build_notices(notices),
    ]
    if table := _build_restoration_table(facts, view):
        blocks.append(table)
    return Section(title=tr("Restoration (forecast)"), blocks=blocks, is_forecast=True)


def _build_restoration_table(facts: ReportFacts, view: RestorationView) -> Table | None:
    """Build the areas that are not yet 90% restored, the last to be restored first."""
    if facts.level == "total" or facts.level not in list_levels(view.repository.segments):
        return None
    areas = view.get_area_table(facts.level)
    areas = areas[(areas["peak"] >= 1) & ~(areas["restored_90_at"] <= view.summary.origin)]
    if areas.empty:
        return None
    areas = areas.sort_values("restored_90_at", ascending=False, na_position="first")
    areas = areas.assign(
        restored_90_at=areas["restored_90_at"].dt.ceil("h"),
        restored_90_early=areas["restored_90_early"].dt.floor("h"),
        restored_90_late=areas["restored_90_late"].dt.ceil("h"),
    )
    columns = [_get_area_column(facts), *RESTORATION_COLUMNS]
    title = tr("Areas not yet 90% restored")
    return Table.from_frame(title, areas[:MAX_AREA_ROWS], columns, len(areas))


def _build_estimate_section(facts: ReportFacts) -> Section | None:
    if not facts.estimates:
        return None
    estimate = facts.estimates[0]
    published_at = formatting.to_local_time(estimate.published_at, facts.territory)
    text = tr(
        "{author} published estimate No. {number} at {time}, from the data up to {origin}.",
        author=estimate.author,
        number=estimate.serial_number,
        time=prose.format_time(published_at),
        origin=prose.format_time(estimate.origin),
    )
    blocks: list[Block] = [Paragraph(text=text)]
    if estimate.note:
        blocks.append(Paragraph(text=tr("Note: {note}", note=estimate.note)))
    blocks.append(presentation.build_area_table(estimate, MAX_AREA_ROWS))
    if len(facts.estimates) > 1:
        blocks.append(presentation.build_history_table(facts.estimates[::-1]))
    reviews = [review for review in (estimate.total, *estimate.areas) if review]
    if any(review.status is ReviewStatus.REACHED for review in reviews):
        blocks.append(Paragraph(text=presentation.describe_error_sign(), style="dimmed"))
    return Section(title=tr("Published estimate of restoration"), blocks=blocks)
