"""Jobs from customers out, tickets and critical sites."""

import numpy as np
import pytest

from app.tasks.restoration.crews.jobs import (
    JobSizes,
    OpenTickets,
    Outages,
    build_jobs,
)


def make_jobs(counted, expected, tickets=(), priorities=(np.inf, np.inf)):
    """Build jobs of 50 customers and 4 crew-hours, for two areas of one segment each."""
    outages = Outages(np.arange(2), *np.array([counted, expected, priorities], np.float64))
    segments, customers = np.reshape(tickets, (-1, 2)).T
    open_tickets = OpenTickets(segments.astype(np.intp), customers.astype(np.float64))
    return build_jobs(outages, open_tickets, JobSizes.from_mean(50), 4)


def test_ticket_sizes_keep_mean_and_large_jobs():
    sizes = JobSizes.from_tickets(np.array([1.0] * 99 + [901]))
    assert sizes.mean == pytest.approx(10)
    assert sizes.customers_per_job[-1] == 901
    assert sizes.customer_shares[-1] == pytest.approx(0.901)


def test_open_tickets_are_jobs_and_later_outages_are_estimated():
    jobs, ticket_count = make_jobs([310, 0], [310, 200], [(0, 300), (0, 10)])
    assert ticket_count == 2
    assert jobs.customers.tolist() == [300, 10, 200]
    assert jobs.crew_hours.tolist() == [4, 4, 16]


def test_ticket_of_restored_area_is_no_job():
    jobs, ticket_count = make_jobs([0, 0], [0, 0], [(0, 300)])
    assert ticket_count == 0
    assert len(jobs.customers) == 0


def test_ticket_across_areas_is_not_counted_twice():
    jobs, _ = make_jobs([600, 400], [600, 400], [(0, 1000)])
    assert jobs.customers.tolist() == [600, 400]
    assert jobs.crew_hours.sum() == pytest.approx(4, abs=0.1)


def test_critical_site_is_one_job_only_where_customers_are_out():
    jobs, _ = make_jobs([500, 0], [500, 0], priorities=[1, 1])
    assert jobs.priorities.tolist() == [1, np.inf]
    assert jobs.customers.tolist() == [50, 450]
