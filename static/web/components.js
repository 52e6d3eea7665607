// What the components of app/ui/components.py share. Grids, charts and map overlays start after the
// page's answer is drawn, because each start blocks the main thread. The answer is the map's first
// tile or, for a chart in an element with `data-follows-grid`, the grid's first row.
(() => {
  const TIMEOUT_MS = 1000;
  const POLL_INTERVAL_MS = 20;

  const isMapPending = () => document.querySelector(".view .map") && !document.querySelector(".view .leaflet-tile-loaded");
  const isGridPending = () => document.querySelector(".view .grid-loading")?.checkVisibility();

  async function waitWhile(isPending) {
    if (!isPending()) return;
    const deadline = performance.now() + TIMEOUT_MS;
    while (isPending() && performance.now() < deadline) await dash_clientside.timers.sleep(POLL_INTERVAL_MS);
    if (!document.hidden) await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  }

  // Resolves once `element` has a size. It has none in a tab that is not selected.
  function waitUntilDisplayed(element) {
    return new Promise((resolve) => {
      if (element.checkVisibility()) return resolve();
      const observer = new ResizeObserver(() => {
        if (!element.checkVisibility()) return;
        observer.disconnect();
        resolve();
      });
      observer.observe(element);
    });
  }

  // A hook that calls `start` once the element is displayed and `library` has loaded, and again when
  // `dependencies` change. `start` receives the element, and may return a cleanup function.
  function useLibraryEffect(library, start, dependencies) {
    const elementRef = React.useRef(null);
    React.useEffect(() => {
      const element = elementRef.current;
      let isCanceled = false;
      let cleanUp;
      const followsGrid = element.closest(".chart")?.closest("[data-follows-grid]");
      waitUntilDisplayed(element)
        .then(() => waitWhile(followsGrid ? isGridPending : isMapPending))
        .then(() => dash_clientside.loader.loadLibrary(library))
        .then(() => (cleanUp = isCanceled ? undefined : start(element)));
      return () => {
        isCanceled = true;
        cleanUp?.();
      };
    }, dependencies);
    return elementRef;
  }

  function deferLayerGroups() {
    const { LayerGroup } = dash_leaflet;
    function DeferredLayerGroup(props) {
      // A layer with handlers initializes its map, before any tile is requested.
      const [isStarted, setStarted] = React.useState(Boolean(props.eventHandlers));
      React.useEffect(() => void waitWhile(isMapPending).then(() => setStarted(true)), []);
      return isStarted ? React.createElement(LayerGroup, props) : null;
    }
    window.dash_leaflet = { ...dash_leaflet, LayerGroup: DeferredLayerGroup };
  }

  (window.galegrid ??= {}).Store = () => null;
  window.dash_clientside ??= {};
  window.dash_clientside.components = { useLibraryEffect, deferLayerGroups };
  window.dash_clientside.timers = {
    sleep: (durationMs) => new Promise((resolve) => setTimeout(resolve, durationMs)),
  };
})();
