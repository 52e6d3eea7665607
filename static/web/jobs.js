// Follows a job and updates the job bar directly, because each Dash update traverses the whole page.
// A response is a JobUpdate, as defined in app/dashboard/job_updates.py.
(() => {
  const POLL_INTERVAL_MS = 400; // The server holds a request for this long, unless the job ends.
  const AUTOMATIC_POLL_INTERVAL_MS = 2000; // Every open page follows an automatic job.
  const POLL_TIMEOUT_MS = 10_000;
  const FINAL_STATUSES = ["done", "failed", "cancelled"];
  const FAILURE_ID = "job-failure"; // As in app/ui/widgets.py.
  let watchedJobId = null;

  const { sleep } = dash_clientside.timers;

  // Resolves to an empty object on a network error, so that polling continues.
  async function fetchJob(jobId, wait) {
    const { href } = location;
    const job = await dash_clientside.forms
      .fetchInBackground(`/live/jobs/${jobId}?${new URLSearchParams({ href, wait })}`, POLL_TIMEOUT_MS)
      .then((response) => response.json())
      .catch(() => ({}));
    return job.view && href !== location.href ? fetchJob(jobId, wait) : job; // The view is for `href`.
  }

  async function showOutcome(job) {
    const { live, set_props: setProps } = dash_clientside;
    const isDisplayed = job.territory_id === live.getSource()?.territory_id;
    if (isDisplayed && job.view) live.showJobResult(job.view);
    await sleep(0); // The page's request starts before the notification is rendered.
    if (job.notification) setProps("notifications", { sendNotifications: [job.notification] });
    if (!isDisplayed || job.view || !job.is_forecast) return;
    await live.showPendingPage();
    if (document.getElementById(FAILURE_ID)) setProps(FAILURE_ID, { children: job.message });
  }

  async function pollJob(jobId, { isAutomatic }) {
    if (!jobId || jobId === watchedJobId) return;
    watchedJobId = jobId;
    const bar = document.getElementById("job-bar");
    const message = document.getElementById("job-message");
    const progress = document.getElementById("job-progress");
    bar.hidden = false;
    // For the stylesheets. A `:has()` selector on the shell would restyle it at every mutation.
    document.documentElement.dataset.job = "running";
    while (watchedJobId === jobId) {
      const interval = sleep(isAutomatic ? AUTOMATIC_POLL_INTERVAL_MS : POLL_INTERVAL_MS);
      const job = await fetchJob(jobId, !isAutomatic);
      if (watchedJobId !== jobId) return;
      const isDeleted = job.code === "unknown_job";
      if (isDeleted || FINAL_STATUSES.includes(job.status)) {
        watchedJobId = null;
        bar.hidden = true;
        document.documentElement.dataset.job = job.status ?? "deleted";
        message.textContent = "";
        progress.value = 0;
        // A refresh would submit a cancelled forecast again.
        if (isDeleted || (isAutomatic && job.status !== "cancelled")) dash_clientside.live.refresh();
        else showOutcome(job);
        return;
      }
      message.textContent = job.message ?? "";
      progress.value = job.progress ?? 0;
      await (job.status ? interval : sleep(AUTOMATIC_POLL_INTERVAL_MS));
    }
  }

  window.dash_clientside ??= {};
  window.dash_clientside.jobs = {
    watchJob(jobId) {
      // Not returned: Dash would keep the callback pending until the promise settles.
      pollJob(jobId, { isAutomatic: false });
    },

    // Follows the job that a refreshed page waits for. An automatic one never displaces another.
    followJob(jobId, { isAutomatic }) {
      if (isAutomatic && watchedJobId) return;
      pollJob(jobId, { isAutomatic });
      dash_clientside.set_props("job", { data: jobId }); // For the Cancel button.
    },
  };
})();
