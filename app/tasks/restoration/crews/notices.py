"""The statements that accompany every crew plan: what it rests on, and what it leaves out."""

import numpy as np

from app.i18n import JoinedText, LazyText
from app.tasks.restoration.crews.plan import CrewPlan
from app.tasks.restoration.crews.rates import RATE_LABELS
from app.tasks.restoration.crews.schemas import PlanBasis, Rate, RateSource
from app.tasks.restoration.crews.workload import Workload

SOURCE_LABELS: dict[RateSource, LazyText] = {
    "example": LazyText("example value"),
    "admin": LazyText("set by an admin"),
    "tickets": LazyText("from tickets"),
}


def describe_basis(workload: Workload) -> PlanBasis:
    rates = workload.rates
    used_rates = {
        name: Rate(value=value, source="admin" if name in rates.model_fields_set else "example")
        for name, value in rates
    }
    if sizes := workload.conditions.ticket_sizes:
        used_rates["customers_per_job"] = Rate(value=round(sizes.mean, 1), source="tickets")
    phrases = [
        LazyText(
            "{label} {value:,g} ({source})",
            label=RATE_LABELS[name],
            value=rate.value,
            source=SOURCE_LABELS[rate.source],
        )
        for name, rate in used_rates.items()
    ]
    notice = LazyText(
        "This plan rests on work rates that are not measured crew data: {rates}. "
        "Jobs from open tickets: {count:,}. Any others are estimated from the customers out.",
        rates=JoinedText(phrases, "; "),
        count=workload.open_ticket_count,
    )
    return PlanBasis(
        rates=used_rates,
        open_tickets=workload.open_ticket_count,
        sampled_tickets=workload.conditions.sampled_ticket_count,
        notice=str(notice),
    )


def list_warnings(plan: CrewPlan) -> list[LazyText]:
    warnings = []
    jobs = plan.workload.jobs
    is_unsafe = np.isinf(plan.workload.ready_h[jobs.area_indices])
    if is_unsafe.any():
        text = LazyText(
            "Areas that get no crews, because they are still unsafe when the track ends: "
            "{areas:,}, with {customers:,.0f} customers out. Import a later bulletin.",
            areas=len(np.unique(jobs.area_indices[is_unsafe])),
            customers=jobs.customers[is_unsafe].sum(),
        )
        warnings.append(text)
    if not plan.view.summary.has_track:
        text = LazyText(
            "This storm has no track, so the plan takes every area to be safe. "
            "Check the wind before sending crews."
        )
        warnings.append(text)
    return warnings
