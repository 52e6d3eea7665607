// Draws the names of counties, districts and places, and hides the labels that would overlap.
//
// A label is any element with the class `map-label` and a `data-priority`. It is visible unless it
// crosses the map's edge, or overlaps an obstacle or a visible label of higher priority.
(() => {
  const PRIORITIES = { county: 30, district: 20, place: 10 };
  const MAX_NAMES_IN_VIEW = 300;
  const OBSTACLES = ":scope > :not(.map), .leaflet-control, .map-obstacle";
  const GAP_PX = 2;

  function isOverlapping(first, second) {
    return (
      first.left < second.right + GAP_PX && second.left < first.right + GAP_PX &&
      first.top < second.bottom + GAP_PX && second.top < first.bottom + GAP_PX
    );
  }

  function isInside(box, frame) {
    return box.left >= frame.left && box.right <= frame.right && box.top >= frame.top && box.bottom <= frame.bottom;
  }

  // The sort is stable, so the earlier of two labels with the same priority wins.
  function hideOverlappingLabels(container) {
    const frame = container.getBoundingClientRect();
    const obstacles = [...container.parentElement.querySelectorAll(OBSTACLES)];
    const occupiedBoxes = obstacles.map((obstacle) => obstacle.getBoundingClientRect());
    const labels = [...container.querySelectorAll(".map-label")];
    labels.sort((first, second) => second.dataset.priority - first.dataset.priority);
    const boxes = labels.map((label) => (label.closest(".leaflet-tooltip") ?? label).getBoundingClientRect());
    for (const [index, box] of boxes.entries()) {
      const isVisible = isInside(box, frame) && !occupiedBoxes.some((other) => isOverlapping(box, other));
      labels[index].toggleAttribute("data-visible", isVisible);
      if (isVisible) occupiedBoxes.push(box);
    }
  }

  function createName(map, { type, text, lat, lon }) {
    const label = galegrid.createElement("span", `map-label ${type}-name`, text);
    const { x, y } = map.latLngToLayerPoint([lat, lon]);
    label.dataset.priority = PRIORITIES[type];
    Object.assign(label.style, { left: `${x}px`, top: `${y}px` });
    return label;
  }

  // Panning and loading tiles mutate the map's other panes, and move no label relative to another.
  function canMoveLabel({ target }) {
    const element = target instanceof Element ? target : target.parentElement;
    return !element?.closest(".leaflet-map-pane") || element.closest(".leaflet-tooltip-pane, .map-obstacle");
  }

  // Returns a function that sets the names, which it takes in descending order of importance.
  function addLabels(map) {
    const container = map.getContainer();
    const pane = map.getPane("names");
    pane.classList.add("leaflet-zoom-hide");
    let names = [];
    let frameRequest = null;

    function scheduleLayout() {
      cancelAnimationFrame(frameRequest);
      frameRequest = requestAnimationFrame(() => container.isConnected && hideOverlappingLabels(container));
    }

    function drawNames() {
      const bounds = map.getBounds();
      const zoom = map.getZoom();
      const candidates = names.filter((name) => name.min_zoom <= zoom && bounds.contains([name.lat, name.lon]));
      pane.replaceChildren(...candidates.slice(0, MAX_NAMES_IN_VIEW).map((name) => createName(map, name)));
      scheduleLayout();
    }

    const observer = new MutationObserver((mutations) => mutations.some(canMoveLabel) && scheduleLayout());
    const options = { subtree: true, childList: true, characterData: true, attributeFilter: ["style", "d", "open"] };
    observer.observe(container.parentElement, options);
    map.on({ moveend: drawNames, unload: () => observer.disconnect() });
    return (newNames) => {
      names = newNames;
      drawNames();
    };
  }

  (window.galegrid ??= {}).addLabels = addLabels;
})();
