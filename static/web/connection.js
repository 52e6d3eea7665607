// Polls the server's change counters, and shows a banner while the page cannot be kept current.
(() => {
  const POLL_INTERVAL_MS = 2000;
  const RETRY_INTERVAL_MS = 4000;
  // Two polls time out within 2 + 8 + 4 + 8 = 22 s of the moment at which a server hangs.
  const POLL_TIMEOUT_MS = 8000;
  const MAX_FAILURE_COUNT = 2;
  const UNAUTHORIZED_STATUS = 401;
  let failureCount = 0;
  let isSignedOut = false;
  let lastCurrentTime = new Date();
  let release = null;
  let alertRevision;
  let hasUserInput = false;
  let wakeUp = () => {};

  function listChangedTopics(oldRevisions, newRevisions) {
    const topics = Object.keys({ ...oldRevisions, ...newRevisions });
    return topics.filter((topic) => oldRevisions[topic] !== newRevisions[topic]);
  }

  // A request that was lost with the connection is repeated when it returns.
  function updateAlerts(revisions, hasReconnected) {
    if (revisions.alerts === alertRevision && !hasReconnected) return;
    alertRevision = revisions.alerts;
    dash_clientside.set_props("alert-change", { data: Date.now() });
  }

  function updateBanner(source) {
    const banner = document.getElementById("connection-banner");
    const isOutdated = isSignedOut || failureCount >= MAX_FAILURE_COUNT || dash_clientside.live.hasFailed();
    if (!isOutdated && failureCount === 0) lastCurrentTime = new Date();
    if (!banner || (banner.hidden && !isOutdated)) return;
    const options = { timeZone: source?.timezone, dateStyle: "short", timeStyle: "short" };
    const time = lastCurrentTime.toLocaleString("sv-SE", options); // This locale writes ISO 8601.
    const template = isSignedOut ? banner.dataset.signedOutMessage : banner.dataset.lostMessage;
    const message = document.getElementById("connection-message");
    const text = template.replace("{time}", time);
    if (message.textContent !== text) message.textContent = text;
    document.getElementById("connection-sign-in").hidden = !isSignedOut;
    banner.hidden = !isOutdated;
  }

  async function poll() {
    const source = dash_clientside.live.getSource();
    const query = new URLSearchParams(source ? { territory_id: source.territory_id } : {});
    if (hasUserInput) query.set("active", "true"); // Only this extends a dispatcher's session.
    hasUserInput = false;
    const url = `/live/changes?${query}`;
    try {
      const response = await dash_clientside.forms.fetchInBackground(url, POLL_TIMEOUT_MS);
      isSignedOut = response.status === UNAUTHORIZED_STATUS;
      if (!response.ok) throw new Error(`${url} returned status ${response.status}`);
      const changes = await response.json();
      release ??= changes.release;
      if (changes.release !== release && !dash_clientside.forms.hasOpenForm()) location.reload();
      // A render that ended during this request has newer counters than the response.
      if (source && source === dash_clientside.live.getSource()) {
        const hasReconnected = failureCount > 0;
        updateAlerts(changes.revisions, hasReconnected);
        const changedTopics = listChangedTopics(source.revisions, changes.revisions);
        dash_clientside.live.handlePoll(changedTopics, { hasReconnected });
      }
      const hasNoPage = !document.getElementById("page").hasChildNodes();
      if (hasNoPage && failureCount > 0) dash_clientside.url.navigate();
      failureCount = 0;
    } catch {
      failureCount += 1;
    }
    updateBanner(source);
  }

  // A poll starts after the previous one has ended, so that a slow server receives fewer.
  async function pollForever() {
    for (;;) {
      await new Promise((resolve) => {
        wakeUp = resolve;
        setTimeout(resolve, failureCount > 0 ? RETRY_INTERVAL_MS : POLL_INTERVAL_MS);
      });
      if (document.getElementById("page")) await poll();
    }
  }

  window.dash_clientside ??= {};
  window.dash_clientside.connection = {
    // Records the counters from which a navigation has rendered the header.
    setBaseline({ revisions }) {
      alertRevision = revisions.alerts;
    },
  };

  for (const eventType of ["pointerdown", "keydown", "wheel"]) {
    addEventListener(eventType, () => (hasUserInput = true), { capture: true, passive: true });
  }

  // A browser runs the timers of a hidden tab only once a minute.
  document.addEventListener("visibilitychange", () => wakeUp());
  pollForever();
})();
