// Refreshes the displayed page in place: after a change to one of its topics, after the user's own
// job, and once a minute for the text that depends on the time. See app/dashboard/live_updates.py.
(() => {
  const MAX_PAGE_AGE_MS = 60_000;
  const MAX_FORECAST_WAIT_MS = 4000;
  const MAX_IDLE_WAIT_MS = 10_000;
  const IDLE_POLL_INTERVAL_MS = 30;
  const SLOW_REFRESH_MS = 22_000;
  const REFRESH_TIMEOUT_MS = 120_000;
  const RETRY_INTERVAL_MS = 5000;
  const NOT_FOUND_STATUS = 404;
  let page = null; // The state of the displayed page. Each navigation replaces it.

  const { sleep } = dash_clientside.timers;
  const getProps = (id) => dash_component_api.getLayout(id)?.props;
  const describeIdsInUse = () => dash_clientside.merge.listIdsInUse(getProps("page").children).join();

  // `runs` and `runs/load` each cover the other, since a bulk change has no qualifier.
  function isFollowed(topic) {
    const overlaps = (followed) => `${topic}/`.startsWith(`${followed}/`) || followed.startsWith(`${topic}/`);
    return page.source.topics?.some(overlaps) ?? true;
  }

  // Dash renders this element while any callback is pending.
  async function waitForCallbacks() {
    const deadline = performance.now() + MAX_IDLE_WAIT_MS;
    while (document.querySelector("._dash-loading-callback") && performance.now() < deadline) {
      await sleep(IDLE_POLL_INTERVAL_MS);
    }
  }

  // Runs the callback that fills `container`, unless that would close one of its popovers.
  function refillContainer(container) {
    if (container.querySelector("[aria-expanded='true']")) return false;
    const [id, propName] = container.dataset.refilledBy.split(".");
    dash_clientside.set_props(id, { [propName]: getProps(id)[propName] });
    return true;
  }

  // React remounts a control whose ancestor has moved to another position.
  function restoreFocus({ id, value, selectionStart, selectionEnd }) {
    const replacement = document.getElementById(id);
    replacement?.focus({ preventScroll: true });
    if (!replacement || typeof selectionStart !== "number" || replacement.readOnly) return;
    if (replacement.value === value) replacement.setSelectionRange(selectionStart, selectionEnd);
    else dash_clientside.set_props(id, { value });
  }

  // Opens `state.nextHref`. Its view has a new id, so React keeps nothing of the displayed one.
  function openRender(state, render) {
    dash_clientside.map.prefetchTiles(render.view);
    history.pushState(null, "", state.nextHref);
    state.nextHref = null;
    state.hasNewData = false;
    document.getElementById("update-notice").hidden = true;
    dash_clientside.map.forgetViewports();
    dash_clientside.merge.prepareLayout(render.view);
    dash_clientside.url.updateQuery(render.query);
    dash_clientside.set_props("page", { children: render.view });
    return true;
  }

  // Returns false if the page could not be updated, because a form is in use.
  async function applyRender(state, render, options) {
    if (getProps("simulated").hidden === render.is_simulated) {
      dash_clientside.set_props("simulated", { hidden: !render.is_simulated });
    }
    if (state.nextHref) return openRender(state, render);
    const current = getProps("page").children;
    const merged = dash_clientside.merge.mergePage(current, render.view, options);
    document.getElementById("update-notice").hidden = merged !== null;
    if (merged === null) return false;
    const startedGrids = dash_clientside.grid.listApis();
    dash_clientside.url.updateQuery(render.query);
    if (merged !== current) {
      const focusedElement = document.activeElement;
      dash_clientside.set_props("page", { children: merged });
      await sleep(0); // React renders the page in the meantime.
      if (!focusedElement.isConnected) restoreFocus(focusedElement);
    }
    if (state.hasNewData) dash_clientside.grid.reloadRows(startedGrids, render.view);
    if (state.hasNewData || merged !== current) {
      const containers = [...document.querySelectorAll("[data-refilled-by]")];
      state.hasNewData = !containers.map(refillContainer).every(Boolean);
    }
    // Dash records every input for an Undo button that is not displayed, and never drops a record.
    for (const store of dash_stores) store.getState().history.past.length = 0;
    return true;
  }

  // New data and the forecast that follows it are displayed together, unless that takes too long.
  function isWaitingForJob(state, jobId) {
    if (!jobId || jobId === state.displayedJobId) return false;
    if (!state.waitDeadline) {
      state.waitDeadline = performance.now() + MAX_FORECAST_WAIT_MS;
      setTimeout(() => state.waitDeadline && requestRefresh(state), MAX_FORECAST_WAIT_MS + IDLE_POLL_INTERVAL_MS);
    }
    return performance.now() < state.waitDeadline;
  }

  async function refreshOnce(state) {
    await waitForCallbacks();
    if (state !== page) return;
    // The user has followed a link while the server could not be reached.
    if (location.pathname !== state.path) return dash_clientside.url.navigate();
    const href = state.nextHref ?? location.href;
    const { isOwnJob } = state;
    const query = new URLSearchParams({ href, territory_id: state.source.territory_id, automatic: !isOwnJob });
    const response = await dash_clientside.forms.fetchInBackground(`/live/page?${query}`, REFRESH_TIMEOUT_MS);
    if (response.status === NOT_FOUND_STATUS && state === page) return dash_clientside.url.navigate();
    if (!response.ok) throw new Error(`/live/page returned status ${response.status}`);
    const render = await dash_clientside.loader.readComponents(response);
    await waitForCallbacks();
    if (state !== page) return;
    if (dash_clientside.forms.hasOpenForm()) state.nextHref = null;
    if (href !== (state.nextHref ?? location.href)) {
      state.isRequested = true; // The user has changed the view since it was rendered.
      return;
    }
    state.hasNewData ||= JSON.stringify(render.source.revisions) !== JSON.stringify(state.source.revisions);
    state.source = render.source;
    state.renderTime = performance.now();
    const isWaiting = isWaitingForJob(state, render.job_id);
    if (render.job_id && (isOwnJob || !isWaiting)) dash_clientside.jobs.followJob(render.job_id, { isAutomatic: !isOwnJob });
    if (!state.isRequested) state.isOwnJob = false; // Later refreshes do not repeat a failed forecast.
    if (isWaiting) return;
    state.waitDeadline = null;
    state.displayedJobId = render.job_id;
    const isApplied = await applyRender(state, render, { resetsClosedForms: state.resetsClosedForms });
    state.blockingIds = isApplied ? null : describeIdsInUse();
    if (!state.isRequested) state.resetsClosedForms = false;
  }

  // Requests that arrive during a refresh are served by one more.
  async function requestRefresh(state) {
    state.isRequested = true;
    if (state.startTime) return;
    while (state.isRequested && state === page) {
      state.isRequested = false;
      state.startTime = performance.now();
      try {
        await refreshOnce(state);
        state.failureTime = null;
      } catch (error) {
        console.warn(error);
        state.failureTime = performance.now();
        state.isRequested = false;
      }
      state.startTime = null;
    }
  }

  window.dash_clientside ??= {};
  window.dash_clientside.live = {
    // `source` is a PageSource, or null for a page without a territory.
    startPage(source) {
      document.documentElement.lang = document.querySelector(".shell").lang;
      page = source && { source, path: location.pathname, renderTime: performance.now() };
      if (source) dash_clientside.connection.setBaseline(source);
      dash_clientside.map.forgetViewports();
      document.getElementById("update-notice").hidden = true;
    },

    getSource: () => page?.source,

    hasFailed: () => Boolean(page?.failureTime || (page?.startTime && performance.now() - page.startTime > SLOW_REFRESH_MS)),

    handlePoll(changedTopics, { hasReconnected }) {
      // A refresh would discard a secret that is shown only once.
      if (page.startTime || document.hidden || document.querySelector(".secret")) return;
      const now = performance.now();
      page.hasNewData ||= hasReconnected;
      const isDue = page.failureTime
        ? now - page.failureTime > RETRY_INTERVAL_MS
        : hasReconnected ||
          changedTopics.some(isFollowed) ||
          now - page.renderTime > MAX_PAGE_AGE_MS ||
          (page.blockingIds && page.blockingIds !== describeIdsInUse());
      if (isDue) requestRefresh(page);
    },

    refresh() {
      if (page) requestRefresh(page);
    },

    // Displays a page that is waiting for its forecast, which has failed or been cancelled.
    async showPendingPage() {
      if (page?.waitDeadline) await requestRefresh(page);
    },

    // The argument is a JobResultView, as defined in app/dashboard/job_updates.py.
    showJobResult({ href, query, resets_closed_forms: resetsClosedForms }) {
      if (href && !dash_clientside.forms.hasOpenForm()) page.nextHref = href;
      dash_clientside.url.updateQuery(query);
      page.isOwnJob = true;
      page.resetsClosedForms ||= resetsClosedForms;
      if (!document.querySelector(".secret")) requestRefresh(page);
    },
  };
})();
