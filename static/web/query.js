// Controls that keep their state in the URL's query, with no callback on the server.
(() => {
  // A button with `data-query-name` sets that parameter, and refreshes the page in place.
  addEventListener("click", ({ target }) => {
    const button = target.closest?.("button[data-query-name]");
    if (!button) return;
    dash_clientside.url.updateQuery({ [button.dataset.queryName]: button.value || null });
    dash_clientside.live.refresh();
  });

  window.dash_clientside ??= {};
  window.dash_clientside.query = {
    // Keeps a zoomed chart on its series if a new forecast changes the default series.
    pinZoomedSeries(relayout, { series }) {
      const isZoomed = Object.keys(relayout ?? {}).some((name) => name.includes(".range"));
      if (isZoomed) dash_clientside.url.updateQuery({ series });
    },
  };
})();
