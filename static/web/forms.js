// Behavior that all forms share: Enter submits, a double click submits once, and a request that
// fails is reported.
(() => {
  const BUTTON_SELECTOR = ".mantine-Button-root";
  const FORM_SELECTOR = ".form, .mantine-Popover-dropdown";
  const CALLBACK_PATH = "/_dash-update-component";
  const OFFLINE_NOTIFICATION_ID = "offline";
  const NO_UPDATE_STATUS = 204;
  // Opening another page would close these popovers, and discard a secret that is shown only once.
  const TRANSIENT_SELECTOR = ".mantine-Popover-dropdown:has(input, textarea, button), .secret";
  const editedForms = new WeakSet();
  const nativeFetch = window.fetch;
  let isOffline = false;

  // The last button of a form submits it. An open list handles Enter itself, and prevents this.
  // React has already handled the event, in which a debounced input passes its value to Dash.
  addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.defaultPrevented || event.isComposing || event.repeat) return;
    const form = event.target.matches("input") && event.target.closest(FORM_SELECTOR);
    if (form) [...form.querySelectorAll(BUTTON_SELECTOR)].at(-1)?.click();
  });

  addEventListener("input", ({ target }) => {
    const form = target.closest(".form");
    if (form) editedForms.add(form);
  });
  addEventListener("click", ({ target }) => {
    editedForms.delete(target.closest(BUTTON_SELECTOR)?.closest(".form"));
  });

  window.dash_clientside ??= {};
  window.dash_clientside.forms = {
    hasOpenForm() {
      const unsavedForms = [...document.querySelectorAll(".form")].filter((form) => editedForms.has(form));
      const elements = [...unsavedForms, ...document.querySelectorAll(TRANSIENT_SELECTOR)];
      return elements.some((element) => element.getClientRects().length > 0);
    },

    // For requests that no user has made: an expired session must not reload the page under a form.
    fetchInBackground: (url, timeoutMs) => nativeFetch(url, { signal: AbortSignal.timeout(timeoutMs) }),
  };

  // `detail` counts consecutive clicks. The capture phase precedes React's handlers.
  addEventListener(
    "click",
    (event) => {
      if (event.detail > 1 && event.target.closest(BUTTON_SELECTOR)) event.stopPropagation();
    },
    { capture: true },
  );

  // A notification whose `id` is already displayed is not repeated.
  function showError(id, message) {
    const notification = { action: "show", id, message, color: "red", autoClose: false, withBorder: true };
    dash_clientside.set_props("notifications", { sendNotifications: [notification] });
  }

  function showOfflineError() {
    isOffline = true;
    const message = document.querySelector(".shell")?.dataset.offlineMessage;
    if (message) showError(OFFLINE_NOTIFICATION_ID, message);
  }

  function hideOfflineError() {
    if (isOffline) dash_clientside.set_props("notifications", { hideNotifications: [OFFLINE_NOTIFICATION_ID] });
    isOffline = false;
  }

  // After the session expires every request fails with 401. Reloading shows the sign-in form.
  async function fetchWithSession(resource, options) {
    const response = await nativeFetch(resource, options);
    if (response.status === 401) location.reload();
    return response;
  }

  // On a failed request, Dash shows nothing and never resets the callback's `running` properties.
  async function fetchCallback(resource, options) {
    const response = await fetchWithSession(resource, options).catch(() => null);
    const hasBody = response?.ok && response.status !== NO_UPDATE_STATUS;
    const body = hasBody && (await dash_clientside.loader.readComponents(response).catch(() => null));
    if (body) {
      dash_clientside.merge.prepareResponse(body);
      response.json = async () => body;
    }
    if (body || response?.status === NO_UPDATE_STATUS) {
      hideOfflineError();
      return response;
    }
    // A reverse proxy's error page is not JSON.
    const error = await response?.json().catch(() => null);
    if (error?.message) showError(error.message, error.message);
    else showOfflineError();
    return new Response(null, { status: NO_UPDATE_STATUS });
  }

  window.fetch = (resource, options) => {
    if (String(resource).includes(CALLBACK_PATH)) return fetchCallback(resource, options);
    return dash_clientside.loader?.earlyResponses[resource] ?? fetchWithSession(resource, options);
  };
})();
