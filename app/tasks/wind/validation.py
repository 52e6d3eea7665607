"""Holdout validation: a model is trained on each farm's earlier readings and scored on the rest."""

import numpy as np

from app.modeling.estimator import Dataset
from app.services.task_data import ValidationSplit
from app.tasks.series.dataset import create_holdout_splits
from app.tasks.wind.batch import PAPER_LEAD_STEPS, StepHorizons, WindBatch, get_knot_leads
from app.tasks.wind.farm import Farm
from app.timeseries.day_arrays import DAY_MINUTES

HOLDOUT_FRACTION = 1 / 3
MAX_HOLDOUT_DAYS = 365
TARGET_COUNT_PER_LEAD = 2000
"""The approximate number of target times that are validated at each lead."""
WITHHELD_STRIDE = 3
"""One in this many target times is also validated with the external forecasts withheld."""


def _truncate_before_holdout(farm: Farm) -> Farm | None:
    """Return `farm` without its holdout period, or None if too little history would remain."""
    max_holdout_steps = farm.count_steps(MAX_HOLDOUT_DAYS * DAY_MINUTES)
    holdout_steps = min(int(farm.last_step * HOLDOUT_FRACTION), max_holdout_steps)
    return farm.truncate(farm.last_step - holdout_steps)


def _compute_target_interval_minutes(holdout_minutes: int) -> int:
    """Return an odd number of hours, so that the targets rotate through the hours of the day."""
    hours = max(1, holdout_minutes // TARGET_COUNT_PER_LEAD // 60)
    if hours % 2 == 0:
        hours += 1
    return 60 * hours


def _sample_farm_horizons(farm: Farm, first_origin: int) -> StepHorizons:
    """Sample the first valid reading of every interval as a target, at each knot lead.

    The intervals are counted from the epoch, so that farms share target times. Their length
    depends only on `farm`, so that another farm's history cannot change its scores.
    """
    holdout_minutes = farm.step_minutes * (farm.last_step - first_origin)
    interval_minutes = _compute_target_interval_minutes(holdout_minutes)
    valid_steps = np.flatnonzero(~np.isnan(farm.normalized_power))
    interval_indices = (valid_steps - farm.to_step(0)) // farm.count_steps(interval_minutes)
    is_first_in_interval = np.diff(interval_indices, prepend=0) > 0
    targets = valid_steps[is_first_in_interval & (valid_steps > first_origin)]
    targets_by_withheld = {0: targets}
    if farm.external_forecasts:
        targets_by_withheld[1] = targets[::WITHHELD_STRIDE]
    tables = [
        np.column_stack([steps - lead, np.full_like(steps, lead), np.full_like(steps, withheld)])
        for lead in np.union1d(get_knot_leads(farm), PAPER_LEAD_STEPS)
        for withheld, steps in targets_by_withheld.items()
    ]
    origins, leads, withheld_flags = np.vstack(tables).T
    return StepHorizons(origins, leads, withheld_flags)[origins >= first_origin]


def sample_validation_horizons(farms: list[Farm]) -> list[tuple[Farm, StepHorizons]]:
    """Return the points in the holdout period of each of `farms` that has one.

    If there are none, return one point of the first farm, so that SHAP has a row to explain.
    """
    farm_horizons = [
        (farm, _sample_farm_horizons(farm, truncated_farm.last_step))
        for farm in farms
        if (truncated_farm := _truncate_before_holdout(farm))
    ]
    if any(len(horizons) for _, horizons in farm_horizons):
        return farm_horizons
    last_point = StepHorizons(
        origin=np.array([farms[0].last_step - 1]), lead=np.array([1]), withheld=np.array([0])
    )
    return [(farms[0], last_point)]


def create_splits(dataset: Dataset[WindBatch]) -> list[ValidationSplit[WindBatch]]:
    """Return the holdout split of `dataset`, or an empty list if no farm has a holdout period."""
    truncated_farms = {
        name: truncated_farm
        for name, farm in dataset.features.series.items()
        if (truncated_farm := _truncate_before_holdout(farm))
    }
    validation_indices = np.flatnonzero(dataset.rows["subject"].isin(list(truncated_farms)))
    return create_holdout_splits(dataset, truncated_farms, validation_indices)
