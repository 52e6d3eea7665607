// Client-side routing. The URL holds the view state: each change is written to the `url` store,
// and the routing callback on the server renders the page.
(() => {
  const ONE_YEAR_SECONDS = 31536000;

  function publishLocation() {
    // The nonce triggers the callback even if the URL is unchanged.
    const data = { href: location.href, last_territory: localStorage.territory, nonce: Math.random() };
    dash_clientside.set_props("url", { data });
  }

  // Without `href`, renders the current page again.
  function openUrl(href) {
    if (href) history.pushState(null, "", href);
    publishLocation();
  }

  window.dash_clientside ??= {};
  window.dash_clientside.url = {
    navigate(request) {
      openUrl(request?.href);
    },
    updateQuery(query) {
      const url = new URL(location.href);
      for (const [name, value] of Object.entries(query ?? {})) {
        if (value === null) url.searchParams.delete(name);
        else url.searchParams.set(name, value);
      }
      history.replaceState(null, "", url);
      if (query?.territory) localStorage.territory = query.territory;
    },
    openSelectedLink() {
      const selects = dash_clientside.callback_context.inputs_list[0];
      const changedSelect = selects.find(({ id, value }) => value && value !== id.initial_value);
      if (changedSelect) openUrl(changedSelect.value);
    },
  };

  addEventListener("popstate", publishLocation);
  addEventListener("click", (event) => {
    const language = event.target.closest("[data-language]")?.dataset.language;
    if (language) {
      document.cookie = `language=${language}; path=/; max-age=${ONE_YEAR_SECONDS}; samesite=lax`;
      location.reload();
    }
    const internalLink = event.target.closest("a[href^='/']:not([download], [target])");
    if (internalLink && !event.ctrlKey && !event.metaKey && !event.shiftKey) {
      event.preventDefault();
      openUrl(internalLink.href);
    }
  });
})();
