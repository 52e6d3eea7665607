// Loads a heavy library when a response first contains one of its components, and requests the first
// view while the other scripts are still loading. See app/dashboard/scripts.py and routing.py.
(() => {
  const LEAFLET = "dash_leaflet";
  const MARKERS_BY_LIBRARY = {
    "ag-grid": '"type":"Grid"',
    [LEAFLET]: '"namespace":"dash_leaflet"',
    plotly: '"type":"Graph"',
  };
  const loadsByLibrary = new Map();
  const baseScriptsLoad = new Promise((resolve) => document.addEventListener("DOMContentLoaded", resolve));

  function appendToHead(tagName, properties) {
    document.head.append(Object.assign(document.createElement(tagName), properties));
  }

  async function runScript(library) {
    const src = document.querySelector(`meta[name="library-${library}"]`).content;
    if (document.readyState === "loading") appendToHead("link", { rel: "preload", as: "script", href: src });
    await baseScriptsLoad;
    await new Promise((onload, onerror) => appendToHead("script", { src, onload, onerror }));
    if (library === LEAFLET) dash_clientside.components.deferLayerGroups();
  }

  function loadLibrary(library) {
    if (loadsByLibrary.has(library)) return loadsByLibrary.get(library);
    const load = runScript(library);
    loadsByLibrary.set(library, load);
    load.catch(() => loadsByLibrary.delete(library));
    return load;
  }

  // Resolves to the parsed body of `response`, once its components can be rendered.
  async function readComponents(response) {
    const text = await response.text();
    const libraries = Object.keys(MARKERS_BY_LIBRARY).filter((library) => text.includes(MARKERS_BY_LIBRARY[library]));
    // A component that waits for a map or a grid loads its own library: see components.js.
    const firstLibrary = libraries.includes(LEAFLET) ? LEAFLET : text.includes('"data-follows-grid"') && "ag-grid";
    const required = libraries.includes(firstLibrary) ? [firstLibrary] : libraries;
    await Promise.all([baseScriptsLoad, ...required.map(loadLibrary)]);
    return JSON.parse(text);
  }

  async function fetchFirstView() {
    const query = new URLSearchParams({ href: location.href, last_territory: localStorage.territory ?? "" });
    const response = await fetch(`/live/layout?${query}`);
    if (!response.ok) return response;
    const layout = await readComponents(response);
    response.json = async () => {
      dash_clientside.merge.prepareLayout(layout);
      return layout;
    };
    return response;
  }

  window.dash_clientside ??= {};
  window.dash_clientside.loader = {
    loadLibrary,
    readComponents,
    // The responses to the two requests with which Dash starts, by path.
    earlyResponses: { "/_dash-layout": fetchFirstView(), "/_dash-dependencies": fetch("/_dash-dependencies") },
  };
})();
