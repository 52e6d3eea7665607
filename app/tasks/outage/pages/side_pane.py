"""The pane beside a storm's map: its tables, the explanation of a selection, and the top sites."""

from collections.abc import Sequence

import dash_mantine_components as dmc
import pandas as pd
from dash import html

from app.i18n import tr
from app.tasks.storms.importers.sites import SITES_FILE
from app.ui import widgets
from app.ui.navigation import Component
from app.ui.table_format import GridColumn

MAX_LISTED_SITES = 8


def build_collapsible(
    title: str, children: Sequence[Component], key: str, *, is_open: bool = True
) -> Component:
    """Build an explanation that the user can collapse. One with another `key` opens again."""
    summary = html.Summary([html.H2(title), html.Span(tr("Explanation"), className="dimmed")])
    return html.Details([summary, *children], open=is_open, key=key, className="explanation")


def build_site_card(sites: pd.DataFrame, columns: Sequence[GridColumn]) -> Component:
    """Build the first of `sites`, which static/web/storms.css shows on a tall screen only."""
    if sites.empty:
        return None
    table = widgets.build_column_table(sites[:MAX_LISTED_SITES], columns)
    title = html.H2(tr("Critical sites most at risk"))
    return html.Section([title, table], className="card site-card")


def build_site_prompt() -> Component:
    description = widgets.build_file_description(SITES_FILE)
    button = widgets.build_upload_button(SITES_FILE.name, tr("Upload critical sites"), "default")
    children = [html.Strong(tr("No critical sites have been imported.")), description, button]
    prompt: Component = dmc.Stack(children, p="sm", gap="xs", align="start")
    return prompt
