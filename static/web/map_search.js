// The map's search box: a combobox whose options come from the server.
(() => {
  const DEBOUNCE_MS = 150;
  const MAX_QUERY_LENGTH = 100;
  const MARKER_PRIORITY = 1000;
  const RESULT_PADDING_PX = 50;

  function openCell(map, { cell_href_prefix }, { cell_id, lat, lon }) {
    if (cell_href_prefix) {
      const href = cell_href_prefix + encodeURIComponent(cell_id);
      dash_clientside.set_props("navigation-request", { data: { href, nonce: Date.now() } });
    } else {
      dash_clientside.set_props(map.getContainer().id, { clickData: { cell_id, latlng: { lat, lng: lon } } });
    }
  }

  function markResult(layers, result) {
    const label = galegrid.createElement("span", "map-label", result.name);
    label.dataset.priority = MARKER_PRIORITY;
    const options = { radius: 5, interactive: false, className: "search-marker" };
    const marker = L.circleMarker([result.lat, result.lon], options);
    marker.bindTooltip(label, { permanent: true, direction: "top", offset: [0, -6], className: "search-label" });
    layers.clearLayers().addLayer(marker);
    if (result.outline_url) {
      const bounds = galegrid.toBounds(result.bounds).pad(0.5);
      layers.addLayer(L.tileLayer(result.outline_url, { pane: "borders", bounds, zIndex: 2, className: "search-outline" }));
    }
  }

  function addSearch(map, settings) {
    const { createElement } = galegrid;
    const { searchPlaceholder, searchHint, noMatch, searchFailed } = settings.texts;
    const layers = L.layerGroup().addTo(map);
    const list = Object.assign(createElement("ul", ""), {
      id: `${map.getContainer().id}-results`, role: "listbox", ariaLabel: searchPlaceholder, hidden: true,
    });
    const input = Object.assign(createElement("input", ""), {
      type: "search", role: "combobox", ariaLabel: searchPlaceholder, ariaExpanded: false, autocomplete: "off",
      placeholder: searchPlaceholder, title: searchHint, maxLength: MAX_QUERY_LENGTH,
    });
    input.setAttribute("aria-controls", list.id);
    let results = []; // Null while the list does not match the typed text.
    let activeIndex = 0;
    let timer = null;

    function setExpanded(isExpanded) {
      list.hidden = !isExpanded;
      input.ariaExpanded = isExpanded;
    }

    function activateOption(index) {
      activeIndex = index;
      for (const [position, option] of [...list.children].entries()) option.ariaSelected = position === index;
      input.setAttribute("aria-activedescendant", list.children[index].id);
      list.children[index].scrollIntoView({ block: "nearest" });
    }

    function chooseResult(result) {
      setExpanded(false);
      markResult(layers, result);
      map.fitBounds(galegrid.toBounds(result.bounds), { padding: [RESULT_PADDING_PX, RESULT_PADDING_PX], animate: false });
      if (result.cell_id !== null) openCell(map, settings.basemap, result);
    }

    function createOption(result, index) {
      const option = Object.assign(createElement("li", ""), { id: `${list.id}-${index}`, role: "option" });
      option.append(createElement("strong", "", result.name), createElement("span", "dimmed", result.description));
      option.onclick = () => chooseResult(result);
      return option;
    }

    async function loadResults() {
      clearTimeout(timer);
      const query = input.value.trim();
      if (!query) return setExpanded(false);
      input.ariaBusy = true;
      const response = await galegrid.fetchJson(`${settings.basemap.search_url}&${new URLSearchParams({ query })}`);
      input.ariaBusy = false;
      if (query !== input.value.trim()) return;
      results = response;
      const message = createElement("li", "dimmed", response ? noMatch : searchFailed);
      Object.assign(message, { id: `${list.id}-message`, role: "option", ariaDisabled: true });
      list.replaceChildren(...(response?.length ? response.map(createOption) : [message]));
      setExpanded(document.activeElement === input);
      activateOption(0);
    }

    input.oninput = () => {
      results = null;
      clearTimeout(timer);
      timer = setTimeout(loadResults, DEBOUNCE_MS);
      if (!input.value) layers.clearLayers();
    };
    input.onclick = loadResults;
    input.onblur = () => setExpanded(false);
    input.onkeydown = async (event) => {
      if (event.isComposing) return; // The key belongs to an input method.
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (step && results?.length) {
        event.preventDefault();
        setExpanded(true);
        activateOption((activeIndex + step + results.length) % results.length);
      } else if (event.key === "Enter") {
        if (!results) await loadResults();
        if (results?.length) chooseResult(results[activeIndex]);
      }
    };
    list.onmousedown = (event) => event.preventDefault(); // A blur would close the list before the click.

    const box = createElement("div", "map-search");
    box.append(input, list);
    galegrid.addControl(map, "topleft", box);
  }

  (window.galegrid ??= {}).addSearch = addSearch;
})();
