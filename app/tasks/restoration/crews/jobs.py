"""Converts customers out and open tickets into repair jobs."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from app.core.types import FloatArray
from app.tasks.restoration.crews.scheduling import IndexArray, Jobs, sum_by_index

MIN_CUSTOMERS = 0.5
"""Fewer expected customers out than this are no work."""
MIN_WORK_FRACTION = 1e-3
SIZE_QUANTILES = (0, 0.25, 0.5, 0.75, 0.9, 0.97, 0.99, 1)
"""The bounds of the size classes. The few largest jobs hold most of the customers."""


@dataclass(frozen=True)
class JobSizes:
    """The distribution of customers per job, with one element per size class."""

    customers_per_job: FloatArray
    customer_shares: FloatArray
    """They sum to 1."""

    @classmethod
    def from_mean(cls, customers_per_job: float) -> Self:
        return cls(np.array([customers_per_job]), np.ones(1))

    @classmethod
    def from_tickets(cls, customers: FloatArray) -> Self:
        """Classify tickets by their `customers`, which must be positive."""
        bounds = np.unique(np.round(np.array(SIZE_QUANTILES) * len(customers)).astype(np.intp))
        sums = np.add.reduceat(np.sort(customers), bounds[:-1])
        return cls(sums / np.diff(bounds), sums / sums.sum())

    @property
    def mean(self) -> float:
        return float(1 / (self.customer_shares / self.customers_per_job).sum())


@dataclass(frozen=True)
class Outages:
    """Arrays with one element per segment."""

    area_indices: IndexArray
    counted: FloatArray
    expected: FloatArray
    """`counted`, plus the customers who are still to lose power or have not been counted."""
    priorities: FloatArray
    """That of the most important critical site in the segment's cell, or infinity."""


@dataclass(frozen=True)
class OpenTickets:
    segment_indices: IndexArray
    customers: FloatArray


def build_jobs(
    outages: Outages, tickets: OpenTickets, sizes: JobSizes, crew_hours_per_job: float
) -> tuple[Jobs, int]:
    """Return jobs that restore each area's `expected` customers, and how many are open tickets.

    Each open ticket is a job. The customers that no ticket covers become one job at each critical
    site, and otherwise a fractional number of jobs with the distribution `sizes`.
    """
    area_count = int(outages.area_indices.max()) + 1
    expected = sum_by_index(outages.area_indices, outages.expected, area_count)
    counted = sum_by_index(outages.area_indices, outages.counted, area_count)
    ticket_areas = outages.area_indices[tickets.segment_indices]
    ticketed = sum_by_index(ticket_areas, tickets.customers, area_count)
    ticket_scale = (expected / ticketed.clip(min=MIN_CUSTOMERS)).clip(max=1)
    is_open = expected[ticket_areas] >= MIN_CUSTOMERS
    ticket_jobs = (
        ticket_areas[is_open],
        (tickets.customers * ticket_scale[ticket_areas])[is_open],
        np.ones(is_open.sum()),
        outages.priorities[tickets.segment_indices[is_open]],
    )

    uncovered = (expected - ticketed).clip(min=0)
    segment_share = outages.expected / np.maximum(expected, MIN_CUSTOMERS)[outages.area_indices]
    segment_uncovered = segment_share * uncovered[outages.area_indices]
    is_critical = np.isfinite(outages.priorities) & (segment_uncovered >= MIN_CUSTOMERS)
    site_areas = outages.area_indices[is_critical]
    site_customers = segment_uncovered[is_critical].clip(max=sizes.mean)
    site_jobs = (
        site_areas,
        site_customers,
        np.ones(len(site_areas)),
        outages.priorities[is_critical],
    )

    # A feeder's ticket lies in one area, but also restores customers who are counted in others.
    surplus = (ticketed - expected).clip(min=0).sum()
    unticketed = (counted - ticketed).clip(min=0)
    covered_elsewhere = unticketed * min(surplus / max(unticketed.sum(), MIN_CUSTOMERS), 1)
    remaining = uncovered - sum_by_index(site_areas, site_customers, area_count)
    areas = np.flatnonzero(remaining >= MIN_CUSTOMERS)
    work_fractions = np.maximum(1 - covered_elsewhere[areas] / remaining[areas], MIN_WORK_FRACTION)
    class_customers = np.outer(remaining[areas], sizes.customer_shares)
    estimated_jobs = (
        np.repeat(areas, len(sizes.customer_shares)),
        class_customers.ravel(),
        (class_customers / sizes.customers_per_job * work_fractions[:, None]).ravel(),
        np.full(class_customers.size, np.inf),
    )

    area_indices, customers, job_counts, priorities = map(
        np.concatenate, zip(ticket_jobs, site_jobs, estimated_jobs, strict=True)
    )
    jobs = Jobs(area_indices, customers, job_counts * crew_hours_per_job, priorities)
    return jobs, int(is_open.sum())
