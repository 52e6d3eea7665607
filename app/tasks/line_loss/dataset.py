"""A territory's transformer areas as forecast input, training data and validation splits."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from app.core.errors import AppError
from app.i18n import LazyText
from app.modeling.estimator import Dataset
from app.modeling.fold_ensemble import FOLD_COLUMN
from app.services.snapshot import Snapshot
from app.services.task_data import (
    BacktestFold,
    ForecastInput,
    TaskData,
    TrainingSource,
    ValidationSplit,
)
from app.tasks.line_loss import digests
from app.tasks.line_loss.columns import FEATURES, LABEL_COLUMNS, NON_FEATURE_NAMES
from app.tasks.line_loss.repository import LOSSES, compute_loss_rates, compute_supply_kwh
from app.tasks.line_loss.schemas import LossOptions
from app.tasks.line_loss.window import MAX_PERIOD_COUNT, load_recent_rows, mask_invalid_values

FOLD_COUNT = 5
MIN_AREA_COUNT = 10
MAX_TRAINING_ROWS = 60_000
MAX_ROWS_PER_FIT = 25_000


@dataclass(frozen=True, kw_only=True)
class LossInput(ForecastInput[pd.DataFrame]):
    """Its `dataset` has one row per area, for its latest period."""

    periods: Dataset
    """See `LossData.periods`."""


@dataclass(frozen=True, kw_only=True)
class LossTrainingSource(TrainingSource[pd.DataFrame]):
    snapshot: Snapshot

    def is_current(self, digest: str) -> bool:
        return digests.is_digest_current(self.snapshot, digest)


class LossData(TaskData[LossOptions, pd.DataFrame, LossInput]):
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.partitions = snapshot.list_partitions(LOSSES)

    @property
    def has_inputs(self) -> bool:
        return bool(self.partitions)

    @cached_property
    def feature_names(self) -> list[str]:
        """The imported feature columns. Raises AppError if there are none."""
        if not self.partitions:
            text = LazyText("This territory has no line losses yet. Import them first.")
            raise AppError("no_areas", text)
        columns = dict.fromkeys(name for partition in self.partitions for name in partition.columns)
        feature_names = [name for name in columns if name not in NON_FEATURE_NAMES]
        if not feature_names:
            text = LazyText(
                "The expected loss needs some of: {names}.",
                names=", ".join(column.name for column in FEATURES[:6]),
            )
            raise AppError("no_features", text)
        return feature_names

    @cached_property
    def periods(self) -> Dataset:
        """One row per area and period, in that order, with the loss rate in percent as target.

        In `rows`, `area` is the area's position in the forecast table, and `lag` is the number of
        later periods that the area has.
        """
        feature_names = self.feature_names
        stored = load_recent_rows(self.snapshot, feature_names)
        area_indices, area_ids = pd.factorize(stored["transformer_id"])
        features = mask_invalid_values(stored[feature_names])
        labels = stored.filter([column.name for column in LABEL_COLUMNS])
        if len(area_ids) < len(stored):
            # A missing value comes from the area's previous period, or else from its next one.
            features = features.groupby(area_indices).ffill().groupby(area_indices).bfill()
            labels = labels.groupby(area_indices).ffill().groupby(area_indices).bfill()
        # Hashing the id keeps an area in the same fold when other areas are imported.
        folds = (pd.util.hash_array(area_ids.to_numpy(object)) % FOLD_COUNT).astype(int)
        features[FOLD_COLUMN] = folds[area_indices]
        rows = labels.assign(
            transformer_id=stored["transformer_id"],
            subject=labels["office"].fillna("") if "office" in labels else "",
            area=area_indices,
            lag=stored.groupby(area_indices).cumcount(ascending=False),
            time=stored["time"],
            supply_kwh=compute_supply_kwh(stored),
        )
        periods = Dataset(features, np.asarray(compute_loss_rates(stored), np.float64), rows)
        return periods[(rows["lag"] < MAX_PERIOD_COUNT).to_numpy()]

    def compute_digest(self, subject: str) -> str:
        return digests.compute_digest(self.partitions)

    def build_input(self, options: LossOptions) -> LossInput:
        periods = self.periods
        recent = periods[(periods.rows["lag"] < options.feature_period_count).to_numpy()]
        latest = periods[(periods.rows["lag"] == 0).to_numpy()]
        features = latest.features
        if len(recent.target) > len(latest.target):
            medians = recent.features.groupby(recent.rows["area"]).median()
            features = medians.astype({FOLD_COLUMN: int})
        areas = Dataset(
            features.reset_index(drop=True), latest.target, latest.rows.reset_index(drop=True)
        )
        return LossInput(
            subject="",
            dataset=areas,
            partition_ids=[partition.id for partition in self.partitions],
            periods=periods,
        )

    def get_training_source(self, options: LossOptions) -> TrainingSource[pd.DataFrame]:
        return LossTrainingSource(
            snapshot=self.snapshot,
            columns=self.feature_names,
            available_columns=dict.fromkeys(self.feature_names, True),
            subjects=[],
            digest=self.compute_digest(""),
            load=self._load_training_set,
        )

    def get_source_for_input(self, forecast_input: LossInput) -> TrainingSource[pd.DataFrame]:
        """Return all the data: the model predicts each area with a fit that excludes it."""
        return self.get_training_source(LossOptions())

    def list_backtest_folds(
        self, options: LossOptions
    ) -> list[Callable[[], BacktestFold[pd.DataFrame, LossInput]]]:
        """Return a single fold of all the data, as every prediction is already out-of-fold."""
        return [lambda: BacktestFold(self.get_training_source(options), self.build_input(options))]

    def _load_training_set(self) -> Dataset:
        """Return a random sample of the periods that have a loss rate."""
        periods = self.periods
        indices = np.flatnonzero(~np.isnan(periods.target))
        fold_count = periods.features[FOLD_COLUMN].iloc[indices].nunique()
        area_count = periods.rows["area"].iloc[indices].nunique()
        if area_count < MIN_AREA_COUNT or fold_count < 2:
            text = LazyText(
                "At least {areas} areas with a loss rate are needed to compare them.",
                areas=MIN_AREA_COUNT,
            )
            raise AppError("little_history", text)
        sample = np.random.default_rng(0).permutation(indices)[:MAX_TRAINING_ROWS]
        return periods[np.sort(sample)]


def split_by_area(dataset: Dataset) -> list[ValidationSplit[pd.DataFrame]]:
    """Return one split per fold, which holds out all periods of the fold's areas."""
    folds = dataset.features[FOLD_COLUMN].to_numpy()

    def load_training_set(fold: int) -> Dataset:
        indices = np.flatnonzero(folds != fold)
        sample = dataset[indices[:: math.ceil(len(indices) / MAX_ROWS_PER_FIT)]]
        return Dataset(sample.features.drop(columns=FOLD_COLUMN), sample.target, sample.rows)

    return [
        ValidationSplit(partial(load_training_set, fold), np.flatnonzero(folds == fold))
        for fold in range(FOLD_COUNT)
    ]
