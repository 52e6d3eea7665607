"""The training set of past storms: its rows, their imputation and its cross-validation folds."""

import math
from functools import partial

import numpy as np
import pandas as pd

from app.core.errors import AppError
from app.geo.footprints import Footprints
from app.i18n import LazyText
from app.modeling.estimator import Dataset
from app.services.task_data import ValidationSplit
from app.tasks.outage.features import (
    TRACK_WIND,
    add_regional_winds,
    has_weather,
    select_model_features,
    select_primary_winds,
)
from app.tasks.outage.history import StormHistory, list_bases
from app.tasks.outage.wind_basis import (
    THRESHOLD_FEATURES,
    WindConversion,
    convert_winds,
    find_origin,
)
from app.tasks.storms.columns import LOCATION_COLUMNS, get_column_names
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.storm import WEATHER, Storm, list_features

MAX_TRAINING_ROWS = 300_000
"""Bounds memory use. The accuracy of the small trees in use plateaus well below this."""
MAX_FOLD_COUNT = 10
MAX_FOLD_ROWS = 100_000


def build_dataset(repository: StormRepository, storm: Storm, weather: pd.DataFrame) -> Dataset:
    """Return one row per cell. The target is the outage rate, capped at 1."""
    cells = repository.cells
    locations = [name for name in get_column_names(*LOCATION_COLUMNS) if name in cells]
    reported = repository.read_counts(storm.outcomes)
    rows = cells[["cell_id", "customers", *locations]].assign(subject=storm.name, reported=reported)
    share = (reported / cells["customers"].where(cells["customers"] > 0)).clip(upper=1)
    attributes = cells.drop(columns=["cell_id", *locations, *weather.columns], errors="ignore")
    return Dataset(pd.concat([weather, attributes], axis=1), share.to_numpy(), rows)


def _read_past_weather(
    storm: Storm, history: StormHistory, columns: list[str], conversions: list[WindConversion]
) -> pd.DataFrame:
    """Return `columns` from the storm's training bulletins, with NaN for any that they lack."""
    inputs = {*columns, *(conversion.source_column for conversion in conversions)}
    weather = history.repository.cells[[]]
    bulletin = storm.get_training_bulletin(WEATHER)
    if bulletin and inputs & set(list_features([bulletin])):
        weather = history.repository.read_weather(bulletin).select_dtypes("number")
    if TRACK_WIND in inputs:
        weather = weather.assign(**{TRACK_WIND: history.compute_track_wind(storm)})
    if conversions:
        weather = weather.drop(columns=list(THRESHOLD_FEATURES), errors="ignore")
    return convert_winds(weather, conversions).reindex(columns=columns)


def sample_storms(
    storms: list[Storm], history: StormHistory, weather_columns: list[str], columns: list[str]
) -> Dataset:
    """Sample at most `MAX_TRAINING_ROWS` cells with weather and an outcome, evenly by storm.

    The rows have each storm's `wind_origin`, and its `conversion_log_std`, which is 0 if its wind
    was not converted.
    """
    rng = np.random.default_rng(0)
    winds = select_primary_winds(weather_columns)
    samples = []
    for storm in storms:
        bases = list_bases(storm.training_bulletins)
        conversions = history.list_conversions(bases, winds)
        weather = _read_past_weather(storm, history, weather_columns, conversions)
        dataset = impute_unaffected_cells(build_dataset(history.repository, storm, weather))
        usable_rows = np.flatnonzero(
            has_weather(dataset.features[weather_columns]) & ~np.isnan(dataset.target)
        )
        sample_size = min(len(usable_rows), MAX_TRAINING_ROWS // len(storms))
        indices = np.sort(rng.choice(usable_rows, sample_size, replace=False))
        features = dataset.features[columns]
        features = add_regional_winds(features, history.estimate_missing_winds(features))
        rows = dataset.rows.iloc[indices].assign(
            sample_weight=len(usable_rows) / max(sample_size, 1),
            wind_origin=find_origin(bases, winds, conversions),
            conversion_log_std=conversions[0].log_std if conversions else 0.0,
        )
        features = select_model_features(features.iloc[indices], columns)
        samples.append(Dataset(features, dataset.target[indices], rows))
    target = np.concatenate([sample.target for sample in samples])
    if not target.any():
        text = LazyText(
            "Nobody lost power in {storms}, so there is nothing to learn from.",
            storms=", ".join(storm.name for storm in storms),
        )
        raise AppError("no_outages", text)
    features = pd.concat([sample.features for sample in samples], ignore_index=True)
    rows = pd.concat([sample.rows for sample in samples], ignore_index=True)
    return Dataset(features, target, rows)


def impute_unaffected_cells(dataset: Dataset) -> Dataset:
    """Copy the nearest cell's weather to cells with no outage, if only affected cells have any.

    That is the case when the weather comes from an outage list. Training on the listed cells alone
    would be biased towards an outage in every cell.
    """
    features = dataset.features
    target = dataset.target
    is_listed = has_weather(features)
    is_unaffected = ~is_listed & (target == 0)
    if not is_unaffected.any() or not is_listed.any() or (target[is_listed] == 0).any():
        return dataset
    lon = features["lon"].to_numpy()
    lat = features["lat"].to_numpy()
    footprints = Footprints(lon[is_listed], lat[is_listed])
    nearest_rows = footprints.find_nearest(lon[is_unaffected], lat[is_unaffected])
    missing = [name for name in features.columns if features.loc[is_unaffected, name].isna().all()]
    imputed = features.copy()
    imputed.loc[is_unaffected, missing] = (
        features.loc[is_listed, missing].iloc[nearest_rows].to_numpy()
    )
    return Dataset(imputed, target, dataset.rows)


def split_by_storm(dataset: Dataset) -> list[ValidationSplit[pd.DataFrame]]:
    """Return folds that are grouped by storm, because residuals are correlated within a storm."""
    storm_indices, storms = pd.factorize(dataset.rows["subject"])
    if len(storms) < 2:
        return []
    folds = storm_indices % MAX_FOLD_COUNT
    stride = math.ceil(len(folds) / MAX_FOLD_ROWS)
    return [
        ValidationSplit(
            load_training_set=partial(dataset.__getitem__, np.flatnonzero(folds != fold)[::stride]),
            validation_indices=np.flatnonzero(folds == fold),
        )
        for fold in np.unique(folds)
    ]
