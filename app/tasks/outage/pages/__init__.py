"""The outage forecast's view of the Storms page, which `app.tasks.situation.pages` assembles."""
