"""The scheduler's invariants on seeded random work, and its results on small known cases."""

import numpy as np
import pytest

from app.tasks.restoration.crews.moves import CrewBase, Move, plan_moves
from app.tasks.restoration.crews.scheduling import (
    UNSCHEDULED,
    Jobs,
    Schedule,
    Shifts,
    WorkQueue,
    compute_total_hours,
    find_min_crews,
)

SEEDS = range(20)
AREA_COUNT = 7
DAY_SHIFTS = Shifts.from_working_day(origin_hour=7, start_hour=7, hours_per_day=12)


def make_queue(rows, ready_h):
    """Build a queue from rows of `(area_index, customers, crew_hours, priority)`."""
    areas, *columns = np.array(rows, np.float64).T
    return WorkQueue.from_jobs(Jobs(areas.astype(np.intp), *columns), np.array(ready_h), DAY_SHIFTS)


def make_schedule(queue, crew_counts, area_count=AREA_COUNT):
    return Schedule.from_queue(queue, queue.assign_shifts(crew_counts), np.arange(area_count))


def generate_work(seed):
    rng = np.random.default_rng(seed)
    size = rng.integers(5, 120)
    jobs = Jobs(
        rng.integers(0, AREA_COUNT, size),
        rng.lognormal(3, 1.5, size).round() + 1,
        rng.choice([0.3, 4, 4, 17], size),
        rng.choice([1, 2, np.inf], size, p=[0.1, 0.1, 0.8]),
    )
    ready_h = rng.uniform(-30, 70, AREA_COUNT).clip(0)
    ready_h[0] = np.inf if seed % 4 == 0 else ready_h[0]
    shifts = Shifts.from_working_day(*rng.uniform(0, 24, 2), rng.choice([5, 10, 12, 24]))
    return jobs, ready_h, WorkQueue.from_jobs(jobs, ready_h, shifts)


def test_shifts_divide_working_day_from_origin():
    shifts = Shifts.from_working_day(origin_hour=9, start_hour=7, hours_per_day=12)
    assert shifts.length_h == 4
    assert shifts.start_h[:4].tolist() == [2, 6, 22, 26]


def test_shifts_include_night_that_began_before_origin():
    shifts = Shifts.from_working_day(origin_hour=1, start_hour=7, hours_per_day=24)
    assert shifts.start_h[:2].tolist() == [2, 6]


def test_queue_orders_by_priority_then_customers_per_crew_hour():
    rows = [(0, 900, 4, np.inf), (1, 5, 4, 2), (2, 1, 4, 1), (3, 1000, 8, np.inf)]
    assert make_queue(rows, [0] * 4).area_indices.tolist() == [2, 1, 0, 3, 3]


def test_equal_work_gets_crews_in_proportion():
    queue = make_queue([(0, 3000, 240, np.inf), (1, 1000, 80, np.inf)], [0, 0])
    assert make_schedule(queue, 8, 2).count_crews_by_area(0).tolist() == [6, 2]


def test_restoration_time_skips_night():
    # 5 crews do 15 of the 20 jobs on the first day, and the 18th takes 3/5 of the next shift.
    queue = make_queue([(0, 1000, 80, np.inf)], [0])
    assert compute_total_hours(queue, 5, threshold=100) == pytest.approx(24 + 2.4)


def test_no_work_needs_no_crews():
    queue = WorkQueue.from_jobs(
        Jobs(np.zeros(0, np.intp), *np.zeros((3, 0))), np.zeros(2), DAY_SHIFTS
    )
    assert find_min_crews(queue, 0, 10, 100) == 0


@pytest.mark.parametrize("seed", SEEDS)
def test_schedule_conserves_crews_and_customers(seed):
    jobs, ready_h, queue = generate_work(seed)
    available = queue.shifts.count_crews(np.array([2, 5]), np.array([seed, 40.0]))
    assigned = queue.assign_shifts(available)
    schedule = make_schedule(queue, available)

    start_h = queue.shifts.start_h
    np.testing.assert_array_equal(available, 2 * (start_h >= seed) + 5 * (start_h >= 40))
    shift_indices = np.arange(len(start_h))[:, None]
    is_pending = (assigned >= shift_indices) | (assigned == UNSCHEDULED)
    workable = (is_pending & (ready_h[queue.area_indices] <= start_h[:, None])).sum(axis=1)
    np.testing.assert_array_equal(schedule.count_crews_by_shift(), np.minimum(available, workable))
    is_reachable = np.isfinite(ready_h[jobs.area_indices])
    assert schedule.restored.sum() == pytest.approx(jobs.customers[is_reachable].sum())


@pytest.mark.parametrize("seed", SEEDS)
def test_no_crew_works_while_unsafe(seed):
    _, ready_h, queue = generate_work(seed)
    schedule = make_schedule(queue, 50)
    assert len(schedule.crew_counts) > 0
    assert (queue.shifts.start_h[schedule.shift_indices] >= ready_h[schedule.area_indices]).all()


@pytest.mark.parametrize("seed", SEEDS)
def test_more_crews_never_finish_later(seed):
    _, _, queue = generate_work(seed)
    hours = []
    for crew_count in (1, 2, 3, 4, 5, 9, 10, 200):
        schedule = make_schedule(queue, crew_count)
        totals = schedule.customers_out
        area_hours = [schedule.find_restoration_hours(totals * share) for share in (0.5, 0.1, 0.01)]
        total_h = compute_total_hours(queue, crew_count, totals.sum() / 10)
        hours.append(np.nan_to_num(np.append(area_hours, total_h), posinf=1e6))
    assert np.diff(hours, axis=0).max() <= 1e-4


@pytest.mark.parametrize("seed", SEEDS)
def test_min_crews_meet_deadline_and_one_fewer_do_not(seed):
    jobs, _, queue = generate_work(seed)
    threshold = jobs.customers.sum() / 10
    for deadline_h in (20, 80, 200):
        crew_count = find_min_crews(queue, threshold, deadline_h, 10_000)
        if crew_count is None:
            assert compute_total_hours(queue, 10_000, threshold) > deadline_h
        else:
            assert compute_total_hours(queue, crew_count, threshold) <= deadline_h
            assert compute_total_hours(queue, crew_count - 1, threshold) > deadline_h


def test_moves_keep_local_crews_and_take_nearest_spare():
    positions = np.array([[0.0, 0], [1, 0], [9, 0]])
    bases = [
        CrewBase(count, np.array([index]), positions[index]) for index, count in [(0, 5), (2, 4)]
    ]
    moves = plan_moves(bases, np.array([2, 8, 1]), positions)
    assert moves == [Move(0, 1, 3), Move(1, 1, 3), Move(None, 1, 2)]


def test_moves_distribute_larger_base_within_it_first():
    positions = np.array([[0.0, 0], [9, 0], [5, 0]])
    bases = [CrewBase(4, np.array([0, 1]), np.array([4.5, 0]))]
    moves = plan_moves(bases, np.array([1, 2, 3]), positions)
    assert moves == [Move(0, 0, 1), Move(0, 1, 2), Move(0, 2, 1), Move(None, 2, 2)]
