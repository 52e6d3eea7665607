"""The Data page's Feeds tab: each feed's health, its held files and its recent files."""

import dash_mantine_components as dmc
from babel.dates import format_timedelta
from dash import html

from app.accounts.credentials import current_principal
from app.accounts.roles import require_global_admin
from app.automation.feeds import files
from app.automation.feeds.health import FeedHealth, list_feed_health
from app.automation.feeds.schemas import DirectoryConfig, FeedFileRead, read_config
from app.dashboard import feed_forms
from app.db.feed_tables import Feed, FileStatus
from app.db.tables import Territory
from app.i18n import LazyText, get_language, select_translation, tr
from app.services.context import AppContext
from app.ui import formatting, widgets
from app.ui.navigation import Children, Component, PageUrl
from app.ui.severity import SeverityLevel

MAX_HELD_FILES = 10
"""Per feed, above the list of all its files."""
MAX_REASON_LINES = 3
FEED_BADGES = {
    "ok": (LazyText("Receiving"), SeverityLevel.NORMAL),
    "waiting": (LazyText("Waiting for data"), SeverityLevel.INFO),
    "silent": (LazyText("Silent"), SeverityLevel.MAJOR),
    "failing": (LazyText("Source error"), SeverityLevel.CRITICAL),
}
FILE_STATUS_LABELS = {
    FileStatus.PENDING: LazyText("Queued"),
    FileStatus.IMPORTED: LazyText("Import complete"),
    FileStatus.DUPLICATE: LazyText("Skipped: already imported"),
    FileStatus.EMPTY: LazyText("Skipped: no rows"),
    FileStatus.HELD: LazyText("On hold"),
    FileStatus.REPLACED: LazyText("Replaced by a later file"),
    FileStatus.DISMISSED: LazyText("Dismissed"),
    files.UNDONE: LazyText("Undone"),
}


def build_tab(
    context: AppContext, territory: Territory, url: PageUrl, build_page_href: widgets.UrlBuilder
) -> list[Component]:
    """Build the list, or what the URL selects: `add` a new feed, `feed` a history, or `file`."""

    def build_href(**query: object) -> str:
        return build_page_href(view="feeds", **query)

    is_admin = require_global_admin.is_granted_to(current_principal.get().user)
    if is_admin and url.query.get("add") in feed_forms.SOURCE_TYPES:
        return feed_forms.build_feed_form(context, url.query["add"], build_href())
    healths = list_feed_health(context, territory.id)
    feed = next((item.feed for item in healths if item.feed.name == url.query.get("feed")), None)
    if feed and (file_id := url.get_int("file")):
        return feed_forms.build_file_form(context, file_id, build_href())

    introduction = tr("A feed imports new files from a directory, or new rows from a database.")
    toolbar: list[Component] = [html.Span(introduction), widgets.build_spacer()]
    if is_admin:
        toolbar += [
            html.A(str(label), href=build_href(add=name), className="button")
            for name, label in feed_forms.SOURCE_TYPES.items()
        ]
    children: list[Component] = [html.Div(toolbar, className="toolbar")]
    if not healths:
        return [*children, html.P(tr("This territory has no feed."), className="dimmed")]
    headings = [tr("Feed"), tr("Kind"), tr("Status"), tr("Last data"), tr("Lag"), tr("On hold"), ""]
    rows = [
        _build_feed_row(context, territory, health, build_href, is_admin=is_admin)
        for health in healths
    ]
    children.append(widgets.build_table(headings, rows, id="feeds"))
    if feed:
        return children + _build_history(context, territory, feed, url, build_href)
    return children + _build_held_files(context, territory, healths, build_href)


def _describe_source(feed: Feed) -> str:
    config = read_config(feed)
    if isinstance(config, DirectoryConfig):
        return (
            config.directory if config.pattern == "*" else f"{config.directory} · {config.pattern}"
        )
    return f"{config.url_variable} · {config.query}"


def _build_feed_row(
    context: AppContext,
    territory: Territory,
    health: FeedHealth,
    build_href: widgets.UrlBuilder,
    *,
    is_admin: bool,
) -> list[Children]:
    feed = health.feed
    name: list[Component] = [html.A(feed.name, href=build_href(feed=feed.name), className="link")]
    remove_button = None
    if is_admin:
        source = _describe_source(feed)
        name.append(dmc.Text(source, size="xs", c="dimmed", lineClamp=2, maw=420))
        question = tr("Remove the feed {name}? Its imports are kept.", name=feed.name)
        remove_button = widgets.build_confirm_button(
            tr("Remove"), question, {"remove_feed": feed.name}, role_class=""
        )
    label, level = FEED_BADGES[health.status]
    status = [
        widgets.build_severity_badge(level, str(label), is_muted=health.status in ("ok", "waiting"))
    ]
    if health.error:
        status.append(html.Div(select_translation(health.error)))
    if health.pending_count:
        status.append(html.Div(tr("Queued files: {count:,}", count=health.pending_count)))
    last_data = formatting.BLANK
    lag = formatting.BLANK
    if health.last_data_at and health.lag is not None:
        last_data = formatting.format_local_datetime(health.last_data_at, territory)
        lag = format_timedelta(health.lag, "minute", threshold=2, locale=get_language())
    file_type = context.get_file_type(feed.file_type)
    held_count = html.Span(
        formatting.format_count(health.held_count),
        className=widgets.get_value_class(SeverityLevel.WARNING if health.held_count else None),
    )
    return [name, str(file_type.label), status, last_data, lag, held_count, remove_button]


def _build_held_files(
    context: AppContext,
    territory: Territory,
    healths: list[FeedHealth],
    build_href: widgets.UrlBuilder,
) -> list[Component]:
    children: list[Component] = []
    for health in healths:
        if health.held_count:
            feed = health.feed
            records = files.list_files(context, feed, held_only=True)[:MAX_HELD_FILES]
            title = tr("{name}: files on hold ({count:,})", name=feed.name, count=health.held_count)
            children += _build_file_table(title, territory, feed, records, build_href)
    return children


def _build_history(
    context: AppContext,
    territory: Territory,
    feed: Feed,
    url: PageUrl,
    build_href: widgets.UrlBuilder,
) -> list[Component]:
    records = files.list_files(context, feed, held_only=False, before_id=url.get_int("before"))
    title = tr("{name}: received files", name=feed.name)
    children = _build_file_table(title, territory, feed, records, build_href)
    if len(records) == files.FILES_PER_PAGE:
        href = build_href(feed=feed.name, before=records[-1].file_id)
        children.append(html.A(tr("Older"), href=href, className="link"))
    return children


def _build_file_table(
    title: str,
    territory: Territory,
    feed: Feed,
    records: list[FeedFileRead],
    build_href: widgets.UrlBuilder,
) -> list[Component]:
    rows: list[list[Children]] = []
    for record in records:
        action = None
        if record.status in files.RETRYABLE_STATUSES:
            action = html.A(
                tr("Answer") if record.choices else tr("Resolve"),
                href=build_href(feed=feed.name, file=record.file_id),
                className=f"link {widgets.DISPATCHER_ONLY_CLASS}",
            )
        reason_lines = (record.message or "").splitlines()[:MAX_REASON_LINES]
        received_at = formatting.format_local_datetime(record.received_at, territory)
        status = str(FILE_STATUS_LABELS[record.status])
        rows.append(
            [
                dmc.Text(received_at, inherit=True, textWrap="nowrap"),
                record.name,
                dmc.Text(status, inherit=True, textWrap="nowrap"),
                [html.Div(line) for line in reason_lines],
                action,
            ]
        )
    headings = [tr("Received"), tr("File"), tr("Status"), tr("Reason"), ""]
    return [dmc.Title(title, order=2, size="h5", mt="lg"), widgets.build_table(headings, rows)]
