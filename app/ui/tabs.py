"""Tab bars. Link tabs are selected by the URL, and panel tabs are switched in the browser."""

from collections.abc import Collection, Mapping

import dash_mantine_components as dmc
from dash import html

from app.ui.navigation import Children, Component, PageUrl
from app.ui.widgets import UrlBuilder


def get_selected_tab(url: PageUrl, names: Collection[str]) -> str:
    """Return the `view` parameter of `url` if it is in `names`, and otherwise the first name."""
    name = url.query.get("view", "")
    return name if name in names else next(iter(names))


def build_link_tabs(
    labels: Mapping[str, object],
    selected_tab: str,
    build_href: UrlBuilder,
    *,
    title: str | None = None,
    subtitle: str | None = None,
) -> Component:
    """Build a link to `build_href(view=name)` for each name in `labels`.

    `title` is the page's heading, before the links. `subtitle` is right-aligned after them.
    """
    children: list[Component] = [html.H1(title)] if title else []
    for name, label in labels.items():
        class_name = "current" if name == selected_tab else ""
        children.append(html.A(str(label), href=build_href(view=name), className=class_name))
    if subtitle:
        children.append(html.H2(subtitle))
    return html.Div(children, className="tabs")


def build_panel_tabs(
    tabs_id: str, panels: Mapping[str, tuple[str, Children]], **props: object
) -> Component:
    """Build Mantine tabs from `(label, content)` by name. `value` defaults to the first name."""
    tab_list = dmc.TabsList([dmc.TabsTab(label, value=name) for name, (label, _) in panels.items()])
    contents = [dmc.TabsPanel(content, value=name) for name, (_, content) in panels.items()]
    props.setdefault("value", next(iter(panels)))
    tabs: Component = dmc.Tabs([tab_list, *contents], id=tabs_id, className="table-panel", **props)
    return tabs
