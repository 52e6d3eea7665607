"""Checks of the basemap, for a test that has the Storms page open."""

from itertools import combinations

import shapely
from playwright.sync_api import expect

from app.ui.scales import DARK_NEUTRAL
from app.ui.tiles import BORDER_BRIGHTNESS
from tests.support.browser import MARKUP, VIEWPORT, click_button, wait_for_map

VISIBLE_LABELS = ".map-label[data-visible]"
LIST_BOXES = """async selector => {
    await new Promise(requestAnimationFrame);
    return [...document.querySelectorAll(selector)].map(element => {
        const { left, top, right, bottom } = element.getBoundingClientRect();
        return [left, top, right, bottom];
    });
}"""


def assert_labels_do_not_overlap(page):
    selector = f"{VISIBLE_LABELS}, .map-search, .map-frame > .legend, .layer-switch"
    boxes = [shapely.box(*box) for box in page.evaluate(LIST_BOXES, selector)]
    assert not any(first.intersects(second) for first, second in combinations(boxes, 2))


def check_names_and_fit(page):
    expect(page.locator(f".district-name{VISIBLE_LABELS}").first).to_be_visible()
    expect(page.locator(".leaflet-borders-pane .leaflet-tile-loaded").first).to_be_attached()
    assert_labels_do_not_overlap(page)

    # On a small map, the names no longer all fit.
    scale = page.locator(".leaflet-control-scale-line")
    initial_scale = scale.evaluate("line => line.outerHTML")
    page.set_viewport_size({"width": 820, "height": 600})
    expect(scale).not_to_have_js_property("outerHTML", initial_scale)
    expect(page.locator(".map-label:not([data-visible])").first).to_be_attached()
    assert_labels_do_not_overlap(page)
    page.set_viewport_size(VIEWPORT)
    expect(scale).to_have_js_property("outerHTML", initial_scale)


def check_search(page, cell_id):
    """Search for the cell `cell_id`, whose name must be `MARKUP`."""
    search = page.get_by_role("combobox", name="Search the map")
    search.fill("no such name")
    expect(page.get_by_role("option", name="No match")).to_be_visible()
    search.fill("onerror")
    page.get_by_role("option", name=MARKUP).click()
    expect(page.locator(f".search-label {VISIBLE_LABELS}")).to_have_text(MARKUP)
    expect(page.get_by_role("heading", name=MARKUP)).to_be_visible()
    page.wait_for_function(
        "id => new URLSearchParams(location.search).get('cell') === id", arg=str(cell_id)
    )
    search.fill("")
    expect(page.locator(".search-label")).to_have_count(0)
    click_button(page, "Fit the territory")


def check_dark_theme(page):
    """Switch the theme, and check that every color of the cells is in the legend."""
    click_button(page, "Light or dark")
    expect(page.locator(".leaflet-tile-pane img[src*='theme=light']")).to_have_count(0)
    wait_for_map(page)
    swatch_colors = page.locator(".legend .swatch").evaluate_all(
        "swatches => swatches.map(swatch => getComputedStyle(swatch).backgroundColor)"
    )
    tile_colors = page.locator(".leaflet-tile-pane img").evaluate_all(
        """tiles => [...new Set(tiles.flatMap(tile => {
            const context = new OffscreenCanvas(256, 256).getContext("2d");
            context.drawImage(tile, 0, 0);
            return [...new Set(new Uint32Array(context.getImageData(0, 0, 256, 256).data.buffer))];
        }))].filter(Boolean).map(rgb => [rgb & 255, rgb >> 8 & 255, rgb >> 16 & 255])"""
    )
    legend_colors = [list(map(int, color[4:-1].split(","))) for color in swatch_colors]
    border_colors = [[int(BORDER_BRIGHTNESS * value) for value in rgb] for rgb in legend_colors]
    assert legend_colors[0] == list(DARK_NEUTRAL)
    assert len(tile_colors) > 2
    assert all(color in legend_colors + border_colors for color in tile_colors)
