"""The Clusters tab: a PCA plot, a plot of actual against expected loss, and a table."""

import pandas as pd
import plotly.graph_objects as go
from dash import html

from app.i18n import tr
from app.tasks.line_loss.clusters import NOISE, format_traits
from app.tasks.line_loss.schemas import AreaFilters
from app.tasks.line_loss.service import PLOT_COLUMNS, LossView
from app.tasks.line_loss.task import LOSS
from app.ui import charts, formatting, widgets
from app.ui.navigation import Children, Component

MAX_SAMPLED_AREAS = 2000
TOP_RANKED_AREA_COUNT = 300
MAX_TABLE_CLUSTERS = 30
MAX_TABLE_FEATURES = 4
CLUSTER_COLORS = charts.SERIES_COLORS[:-1]
"""The last series color is gray, like the color of noise."""


def build_layout(view: LossView, filters: AreaFilters, build_href: widgets.UrlBuilder) -> Component:
    areas = view.filter_areas(filters)
    return html.Div(
        [
            _build_pca_plot(view, areas),
            _build_rates_plot(areas),
            _build_cluster_table(view, filters, build_href),
        ],
        className="cluster-views",
        title=tr("Drag a box on a plot to select its areas"),
    )


def _get_cluster_color(cluster: int) -> str:
    if cluster == NOISE:
        return charts.NEUTRAL_COLOR
    return CLUSTER_COLORS[(cluster - 1) % len(CLUSTER_COLORS)]


def _sample_areas(areas: pd.DataFrame) -> pd.DataFrame:
    """Reduce many ranked `areas` to the top-ranked ones and an evenly spaced sample of the rest.

    A box selection still applies to all areas, because the server filters by its bounds.
    """
    if len(areas) <= MAX_SAMPLED_AREAS:
        return areas
    step = len(areas) // MAX_SAMPLED_AREAS + 1
    return pd.concat([areas[:TOP_RANKED_AREA_COUNT], areas[TOP_RANKED_AREA_COUNT::step]])


def _build_scatter_plot(areas: pd.DataFrame, plot_name: str, **layout: object) -> Component:
    """Build a plot with one trace per cluster. A point's `customdata` is its row in the run."""
    x_column, y_column = PLOT_COLUMNS[plot_name]
    traces = [
        go.Scatter(
            x=members[x_column],
            y=members[y_column],
            text=members["label"].map(charts.escape_text),
            customdata=members.index.tolist(),
            mode="markers",
            showlegend=False,  # The cluster table is the legend.
            marker={
                "size": 5,
                "opacity": 0.75,
                "color": _get_cluster_color(int(str(cluster))),
                "symbol": "x" if cluster == NOISE else "circle",
            },
            hovertemplate="%{text}<extra></extra>",
        )
        for cluster, members in _sample_areas(areas).groupby("cluster")
    ]
    figure = charts.build_figure(traces, dragmode="select", **layout)
    graph = charts.build_graph(figure, "100%", plot_name, id=f"loss-{plot_name}")
    return html.Div(graph, className="card")


def _build_pca_plot(view: LossView, areas: pd.DataFrame) -> Component:
    def build_axis(index: int) -> dict[str, object]:
        axes = view.loaded_run.summary.axes
        # With a single feature, there is no second principal component.
        traits = format_traits(axes[index], LOSS.get_feature_label) if index < len(axes) else ""
        title = charts.escape_text(f"{traits} →")
        return {"title": title, "showticklabels": False, "zeroline": False}

    return _build_scatter_plot(areas, "plane", xaxis=build_axis(0), yaxis=build_axis(1))


def _build_rates_plot(areas: pd.DataFrame) -> Component:
    max_expected_pct = areas["expected_loss_pct"].max()
    identity_line = {
        "type": "line",
        "x0": 0,
        "y0": 0,
        "x1": max_expected_pct,
        "y1": max_expected_pct,
        "line": {"color": charts.NEUTRAL_COLOR, "width": 1, "dash": "dash"},
        "name": tr("Actual equals expected"),
        "showlegend": True,
    }
    return _build_scatter_plot(
        areas,
        "rates",
        xaxis_title=tr("Expected loss (%)"),
        yaxis_title=tr("Actual loss (%)"),
        showlegend=True,
        legend=charts.LEGEND,
        shapes=[identity_line] if max_expected_pct > 0 else [],
    )


def _build_cluster_link(
    cluster: int, name: str, filters: AreaFilters, build_href: widgets.UrlBuilder
) -> Children:
    """Build the cluster's legend symbol, and a link that toggles the filter on it."""
    symbol = "✕" if cluster == NOISE else "●"
    if filters.cluster == str(cluster):
        link = html.A(name, href=build_href(cluster=None), className="link selected")
    else:
        link = html.A(name, href=build_href(cluster=cluster), className="link")
    marker = html.Span(symbol, style={"color": _get_cluster_color(cluster)})
    return [html.Div([marker, link], className="cluster-name")]


def _build_cluster_table(
    view: LossView, filters: AreaFilters, build_href: widgets.UrlBuilder
) -> Component:
    centers = {
        description.cluster: description.center for description in view.loaded_run.summary.clusters
    }
    all_feature_names = dict.fromkeys(name for center in centers.values() for name in center)
    feature_names = list(all_feature_names)[:MAX_TABLE_FEATURES]
    rates = view.filter_areas(filters, ignore="cluster").groupby("cluster")["loss_rate_pct"]
    area_counts = rates.size()
    lower_quartiles = rates.quantile(0.25)
    upper_quartiles = rates.quantile(0.75)

    rows: list[list[Children]] = []
    for cluster, cluster_name in list(view.format_cluster_names().items())[:MAX_TABLE_CLUSTERS]:
        medians = [
            formatting.format_measurement(centers[cluster].get(name), LOSS.find_column(name))
            for name in feature_names
        ]
        interquartile_range = formatting.format_range(
            formatting.format_percentage(lower_quartiles.get(cluster)),
            formatting.format_percentage(upper_quartiles.get(cluster)),
        )
        link = _build_cluster_link(cluster, cluster_name, filters, build_href)
        area_count = formatting.format_count(area_counts.get(cluster, 0))
        rows.append([link, area_count, *medians, interquartile_range])

    feature_labels = [LOSS.get_feature_label(name) for name in feature_names]
    headings = [tr("Cluster"), tr("Areas"), *feature_labels, tr("Loss rate, interquartile range")]
    table = widgets.build_numeric_table(headings, rows, id="loss-clusters")
    return html.Div(table, className="card")
