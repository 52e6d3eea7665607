"""The intended differences from a release's responses, which are removed before a comparison."""

from copy import deepcopy

from app.tasks.outage.districts import INTERVAL_COLUMNS
from tests.formats.responses import drop_keys

INTERVAL_KEYS = {"low", "high", "chance_severe", *INTERVAL_COLUMNS}
"""Release 0.1.0 assumed another spread of forecast tracks."""
REVISION_NAMES = ("adjustment", "curve_alignment")


def is_storm_wind_url(url):
    """Return whether `url` forecasts the farms whose storm release 0.1.0 ignored."""
    return url.startswith("/predict/wind?territory=Test")


def normalize_first_release(results):
    """Return `results` without the values that have changed since release 0.1.0."""
    results = deepcopy(results)
    responses = results["responses"]
    _normalize_scenarios(responses["outage_situations"])
    _normalize_causes(responses["outage_situations"])
    _normalize_explanations(responses["explanations"], responses["run_summaries"])
    _normalize_forecasts(results["forecasts"])
    return results


def _normalize_scenarios(situations):
    """Drop the gale times, since a scenario was in full effect at the issue time."""
    for url in situations:
        if "east_km" in url:
            situation = drop_keys(situations[url], INTERVAL_KEYS)
            for name in ("districts", "sites"):
                situation["body"][name] = drop_keys(situation["body"][name], {"gale_from"})
            situations[url] = situation


def _normalize_causes(situations):
    """Drop the cause of a change of zero, which was attributed to the model."""
    for situation in situations.values():
        for row in situation["body"].get("changes") or ():
            if row["change"] == 0:
                del row["cause"]


def _normalize_explanations(explanations, run_summaries):
    """Sum a logistic model's contributions, which were divided by another rule."""
    for url, response in explanations.items():
        run = run_summaries[url.partition("/reasons")[0]]["body"]
        is_logistic = run["task"] == "outage" and run["method"] in ("galegrid", "wind_curve")
        if is_logistic and response["status"] == 200:
            body = response["body"]
            body["total"] = sum(reason.pop("contribution") for reason in body["reasons"])
        elif run["task"] in ("load", "peak") and response["status"] == 200:
            _remove_revisions(response["body"])


def _remove_revisions(body):
    """Restore the model's value, since a load explanation now adds up to the issued one."""
    revisions = [item for item in body["reasons"] if item["input"] in REVISION_NAMES]
    body["reasons"] = [item for item in body["reasons"] if item not in revisions]
    body["forecast"] = drop_keys(body["forecast"], {"low", "high"})
    body["forecast"]["forecast"] -= sum(item["contribution"] for item in revisions)


def _normalize_forecasts(forecasts):
    """Keep only the model version of line loss, which was the median of several periods."""
    for url, forecast in forecasts.items():
        if url.startswith("/predict/loss") or is_storm_wind_url(url):
            forecasts[url] = {"model": forecast["summary"]["model"]}
        elif "inputs=track" in url:
            forecasts[url] = drop_keys(forecast, INTERVAL_KEYS)
