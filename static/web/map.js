// Initializes each map of app/ui/map.py: its theme, viewport, controls, basemap and cell tooltip.
(() => {
  const POINTER_OFFSET_PX = 14;
  const BOTTOM_MARGIN_PX = 84;
  const TILE_POLL_INTERVAL_MS = 100;
  const PANE_Z_INDICES = { raster: 160, borders: 250, names: 620 };
  const tooltip = Object.assign(document.createElement("div"), { className: "map-tooltip", hidden: true });
  document.body.append(tooltip);
  let latestRequest = null; // Null while the pointer is outside the map.
  let isFetching = false;
  // For a map that a refresh removes and later inserts again. A map that is fitted has no entry.
  const viewportsById = new Map();

  const getTheme = () => document.documentElement.dataset.mantineColorScheme ?? "light";
  const toBounds = ([west, south, east, north]) => L.latLngBounds([south, west], [north, east]);

  // Names are user input, so they are inserted as text and never as HTML.
  function createElement(tagName, className, textContent = "") {
    return Object.assign(document.createElement(tagName), { className, textContent });
  }

  async function fetchJson(url) {
    const response = await fetch(url).catch(() => null);
    return response?.ok ? response.json().catch(() => null) : null;
  }

  function addControl(map, position, element) {
    L.DomEvent.disableClickPropagation(element).disableScrollPropagation(element);
    Object.assign(L.control({ position }), { onAdd: () => element }).addTo(map);
  }

  // At most one request is in flight.
  async function updateTooltip() {
    if (isFetching || !latestRequest) return;
    isFetching = true;
    const request = latestRequest;
    const lines = (await fetchJson(request.url)) ?? [];
    isFetching = false;
    tooltip.replaceChildren(...lines.map((line) => createElement("div", "", line)));
    tooltip.hidden = !latestRequest || lines.length === 0;
    if (latestRequest !== request) updateTooltip();
  }

  function hideTooltip() {
    latestRequest = null;
    tooltip.hidden = true;
  }

  function showTooltip({ latlng, originalEvent }) {
    const tooltipUrl = originalEvent.target.closest("[data-tooltip-url]")?.dataset.tooltipUrl;
    if (!tooltipUrl || originalEvent.target.closest(".leaflet-control")) return hideTooltip();
    latestRequest = { url: `${tooltipUrl}&lon=${latlng.lng}&lat=${latlng.lat}` };
    const top = Math.min(originalEvent.clientY + POINTER_OFFSET_PX, innerHeight - BOTTOM_MARGIN_PX);
    tooltip.style.left = `${originalEvent.clientX + POINTER_OFFSET_PX}px`;
    tooltip.style.top = `${top}px`;
    updateTooltip();
  }

  // Calls `listener` when the attribute `name` of `element` changes, until `map` is removed.
  function observeAttribute(map, element, name, listener) {
    const observer = new MutationObserver(listener);
    observer.observe(element, { attributeFilter: [name] });
    map.on("unload", () => observer.disconnect());
  }

  function followTheme(map) {
    L.TileLayer.mergeOptions({ theme: getTheme });
    let theme = getTheme();
    observeAttribute(map, document.documentElement, "data-mantine-color-scheme", () => {
      if (theme === getTheme()) return;
      theme = getTheme();
      // `redraw` would request tiles of a fractional zoom.
      map.eachLayer((layer) => layer._url?.includes("{theme}") && layer.remove().addTo(map));
    });
  }

  // Keeps the territory fitted to the map's size, until the user or a callback moves the map.
  function addFitControls(map, settings) {
    const { id } = map.getContainer();
    let fittedName = viewportsById.has(id) ? null : "bounds";

    function fitBox(name) {
      const options = JSON.parse(settings.element.dataset.fitOptions);
      map.fitBounds(toBounds(settings.basemap[name]), { ...options, animate: false });
      fittedName = name;
      if (name === "bounds") viewportsById.delete(id);
    }

    map.on("movestart", () => (fittedName = null));
    map.on("moveend", () => viewportsById.set(id, { center: map.getCenter(), zoom: map.getZoom() }));
    const observer = new ResizeObserver(([{ target }]) => {
      if (!target.clientWidth || map.getSize().equals([target.clientWidth, target.clientHeight])) return;
      const name = fittedName;
      map.invalidateSize({ animate: false });
      if (name) fitBox(name);
    });
    observer.observe(map.getContainer());
    map.on("unload", () => observer.disconnect());

    const { zoomIn, zoomOut, fitTerritory, fitExtent } = settings.texts;
    L.control.zoom({ position: "topright", zoomInTitle: zoomIn, zoomOutTitle: zoomOut }).addTo(map);
    const bar = createElement("div", "leaflet-bar");
    for (const [name, title] of Object.entries({ bounds: fitTerritory, extent: fitExtent })) {
      const button = createElement("button", `fit-${name}`);
      bar.append(Object.assign(button, { title, ariaLabel: title, onclick: () => fitBox(name) }));
    }
    addControl(map, "topright", bar);
  }

  async function waitForTiles(map) {
    let isLoading = true;
    while (isLoading) {
      await dash_clientside.timers.sleep(TILE_POLL_INTERVAL_MS);
      isLoading = false;
      map.eachLayer((layer) => (isLoading ||= Boolean(layer.isLoading?.())));
    }
  }

  // Adds the raster tiles, outlines and names once the cells are drawn, and again if they change.
  function addDetails(map, settings, showNames) {
    const layers = L.layerGroup().addTo(map);
    const credit = createElement("div", "map-credit");
    addControl(map, "bottomright", credit);
    let requestedKey = null;

    async function loadDetails() {
      const { details_url, raster_url, attribution } = settings.basemap;
      const key = details_url + raster_url;
      credit.title = credit.textContent = [attribution, "© GeoNames"].filter(Boolean).join(" · ");
      if (key === requestedKey) return;
      requestedKey = key;
      await waitForTiles(map);
      const details = await fetchJson(details_url);
      if (key !== requestedKey || !settings.element.isConnected) return;
      layers.clearLayers();
      if (raster_url) layers.addLayer(L.tileLayer(raster_url, { pane: "raster", noWrap: true }));
      if (details?.border_url) {
        const options = { pane: "borders", bounds: toBounds(details.border_bounds), noWrap: true };
        layers.addLayer(L.tileLayer(details.border_url, options));
      }
      showNames(details?.names ?? []);
      if (details) return;
      requestedKey = null;
      map.once("moveend", loadDetails);
    }

    observeAttribute(map, settings.element, "data-basemap", loadDetails);
    loadDetails();
  }

  // The handler of a layer's `add` event.
  function initializeMap({ target }) {
    const map = target._map;
    const element = map.getContainer().querySelector("[data-basemap]");
    if (map.getPane("names")) return;
    const settings = {
      element,
      texts: element.dataset,
      get basemap() {
        return JSON.parse(element.dataset.basemap);
      },
    };
    for (const [name, zIndex] of Object.entries(PANE_Z_INDICES)) map.createPane(name).style.zIndex = zIndex;
    map.on({ mousemove: showTooltip, mouseout: hideTooltip, unload: hideTooltip });
    followTheme(map);
    addFitControls(map, settings);
    galegrid.addSearch(map, settings);
    addDetails(map, settings, galegrid.addLabels(map));
  }

  Object.assign((window.galegrid ??= {}), { addControl, createElement, fetchJson, initializeMap, toBounds });

  window.dash_clientside ??= {};
  window.dash_clientside.map = {
    // Starts to load the cells of the map in `view` before React renders it. That map usually has the
    // displayed one's viewport, unless the user has moved it.
    prefetchTiles(view) {
      const url = dash_clientside.merge.listComponents(view).find(({ type }) => type === "TileLayer")?.props.url;
      if (!url || viewportsById.size > 0) return;
      for (const { src } of document.querySelectorAll(".leaflet-tile-pane .leaflet-layer:first-child img")) {
        const [, z, x, y] = src.match(/(\d+)\/(\d+)\/(\d+)\.png/) ?? [];
        if (z) new Image().src = L.Util.template(url, { z, x, y, theme: getTheme });
      }
    },

    forgetViewports: () => viewportsById.clear(),

    // Modifies the `props` of a map that is not displayed yet, unless its territory has moved.
    restoreViewport(props) {
      const viewport = viewportsById.get(props.id);
      if (!viewport) return;
      const { center, zoom } = viewport;
      if (L.latLngBounds(props.maxBounds).contains(center)) Object.assign(props, { center: [center.lat, center.lng], zoom });
      else viewportsById.delete(props.id);
    },
  };
})();
