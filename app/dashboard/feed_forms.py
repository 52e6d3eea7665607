"""The forms of the Feeds tab: adding a feed, and answering, retrying or dismissing a file."""

import dash_mantine_components as dmc
from dash import ALL, Dash, Input, State, ctx, html

from app.accounts.roles import require_dispatcher, require_global_admin
from app.automation.feeds import files, service
from app.automation.feeds.schemas import FeedCreate, FileRetry, read_reason
from app.dashboard.import_controls import OPTION_FIELDS, build_option_fields, read_option_fields
from app.db import feed_files, territories
from app.db.idempotency import claim_key
from app.i18n import LazyText, select_translation, tr
from app.services.context import AppContext
from app.ui import forms, widgets
from app.ui.components import Store
from app.ui.navigation import TERRITORY, Component, build_url, navigate
from app.web.state import WebState

SOURCE_TYPES = {
    "directory": LazyText("Add a directory feed"),
    "query": LazyText("Add a database feed"),
}
FEED_FIELDS = (
    *("name", "file_type", "directory", "pattern", "url_variable", "query"),
    *("interval", "mark_column", "silence"),
)
"""The fields of `FeedCreate` that have a control, whose id is `feed-` and the field's name."""
FORM_WIDTH = 640
MAX_RADIO_BUTTONS = 8


def _build_form(controls: list[Component], buttons: list[Component], cancel_href: str) -> Component:
    cancel_link = html.A(tr("Cancel"), href=cancel_href, className="button")
    stack: Component = dmc.Stack(
        [*forms.debounce_inputs(controls), dmc.Group([cancel_link, *buttons], gap="xs", mt="xs")],
        className="form",
        gap="xs",
        maw=FORM_WIDTH,
    )
    return stack


def build_feed_form(context: AppContext, source_type: str, cancel_href: str) -> list[Component]:
    """Build every control, since one callback takes them all, and hide those that do not apply."""
    is_query = source_type == "query"
    directory_display = "none" if is_query else None
    query_display = None if is_query else "none"
    file_type_labels = {file_type.name: file_type.label for file_type in context.file_types}
    controls = [
        dmc.TextInput(id="feed-name", label=tr("Feed name")),
        dmc.Select(
            id="feed-file_type",
            label=tr("Kind"),
            data=widgets.to_options(file_type_labels),
            value="load",
            allowDeselect=False,
        ),
        dmc.TextInput(
            id="feed-directory", label=tr("Directory on the server"), display=directory_display
        ),
        dmc.TextInput(
            id="feed-pattern",
            label=tr("File name pattern (optional)"),
            placeholder="load_*.csv",
            display=directory_display,
        ),
        dmc.TextInput(
            id="feed-url_variable",
            label=tr("Environment variable with the database's URL"),
            placeholder="SCADA_URL",
            display=query_display,
        ),
        dmc.Textarea(
            id="feed-query",
            label=tr("Query"),
            placeholder="SELECT bus, time, load_mw FROM readings",
            autosize=True,
            display=query_display,
        ),
        dmc.TextInput(
            id="feed-interval",
            label=tr("Query interval"),
            value="15min" if is_query else "",
            display=query_display,
        ),
        dmc.TextInput(
            id="feed-mark_column",
            label=tr("High-water mark column (default: the time column)"),
            display=query_display,
        ),
        dmc.TextInput(
            id="feed-silence", label=tr("Alert after no data for (optional)"), placeholder="2h"
        ),
        build_option_fields(),
        forms.build_key_store("feed-key"),
    ]
    submit_button = dmc.Button(tr("Add the feed"), id="feed-add")
    return [
        html.H2(str(SOURCE_TYPES[source_type])),
        _build_form(controls, [submit_button], cancel_href),
    ]


def build_file_form(context: AppContext, file_id: int, cancel_href: str) -> list[Component]:
    file = feed_files.get_file(context.db, file_id)
    reason = read_reason(file)
    choices = (reason.choices if reason else None) or {}
    options = widgets.to_options(
        {answer: select_translation(label) for answer, label in choices.items()}
    )
    answer_props = {"id": "feed-file-answer", "aria-label": tr("Answer")}
    if len(options) > MAX_RADIO_BUTTONS:
        answer_control = dmc.Select(data=options, searchable=True, **answer_props)
    else:
        radio_buttons = dmc.Group([dmc.Radio(**option) for option in options])
        answer_control = dmc.RadioGroup(radio_buttons, **answer_props)
    message_lines = select_translation(reason.message).splitlines() if reason else []
    title: Component = file.name
    if feed_files.has_content(context.db, file):
        href = f"/api/v1/feeds/files/{file.id}/original"
        title = html.A(file.name, href=href, download="")
    controls = [
        html.Div(
            [*map(html.P, message_lines), answer_control],
            className="question highlighted",
            hidden=not reason,
        ),
        build_option_fields(),
        dmc.Checkbox(
            id="feed-file-all",
            label=tr("Apply to every file of this feed with the same problem"),
            checked=False,
        ),
        Store(id="feed-file-id", data=file.id),
    ]
    buttons = [
        dmc.Button(tr("Dismiss"), id="feed-file-dismiss", variant="default"),
        dmc.Button(tr("Import again"), id="feed-file-retry"),
    ]
    return [html.H2(title), _build_form(controls, buttons, cancel_href)]


def _open_feed_list(territory_id: int) -> None:
    navigate(build_url("/data", territory=territory_id, view="feeds"))


def register_callbacks(app: Dash, state: WebState) -> None:
    context = state.context

    @app.callback(
        Input("feed-add", "n_clicks"),
        State("feed-key", "data"),
        OPTION_FIELDS,
        TERRITORY,
        *(State(f"feed-{field}", "value") for field in FEED_FIELDS),
        running=forms.disable_while_running("feed-add"),
        prevent_initial_call=True,
    )
    @require_global_admin
    def add_feed(
        click_count: int | None,
        key: str,
        _options: list[str | None],
        territory_id: int,
        *values: str | None,
    ) -> None:
        if not click_count:
            return
        fields = {field: value or "" for field, value in zip(FEED_FIELDS, values, strict=True)}
        request = FeedCreate(**fields, options=read_option_fields(ctx.states_list[1]))
        with claim_key(context.db, key) as is_first:
            if is_first:
                territory = territories.get_territory(context.db, territory_id)
                service.add_feed(context, territory, request)
        _open_feed_list(territory_id)

    @app.callback(Input({"remove_feed": ALL}, "n_clicks"), TERRITORY, prevent_initial_call=True)
    @require_global_admin
    def remove_feed(click_counts: list[int | None], territory_id: int) -> None:
        if any(click_counts):
            service.remove_feed(context, ctx.triggered_id["remove_feed"])
            _open_feed_list(territory_id)

    # A repeated submission changes nothing, because only the first finds the file held.
    @app.callback(
        Input("feed-file-retry", "n_clicks"),
        Input("feed-file-dismiss", "n_clicks"),
        State("feed-file-id", "data"),
        State("feed-file-answer", "value"),
        OPTION_FIELDS,
        State("feed-file-all", "checked"),
        TERRITORY,
        running=forms.disable_while_running("feed-file-retry"),
        prevent_initial_call=True,
    )
    @require_dispatcher
    def resolve_file(
        retry_count: int | None,
        dismiss_count: int | None,
        file_id: int,
        answer: str | None,
        _options: list[str | None],
        applies_to_all: bool,
        territory_id: int,
    ) -> None:
        if not retry_count and not dismiss_count:
            return
        if ctx.triggered_id == "feed-file-dismiss":
            files.dismiss_file(context, file_id, applies_to_all=applies_to_all)
        else:
            parameters = read_option_fields(ctx.states_list[2])
            request = FileRetry(answer=answer, options=parameters, applies_to_all=applies_to_all)
            files.retry_file(context, file_id, request)
        _open_feed_list(territory_id)
