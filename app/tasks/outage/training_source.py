"""Selects the past storms and the features on which an outage model is trained."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd

from app.core.errors import AppError
from app.i18n import LazyText
from app.modeling.encoding import is_feature
from app.modeling.estimator import Dataset
from app.tasks.outage.features import TRACK_WIND, WINDS, select_primary_winds
from app.tasks.outage.history import StormHistory
from app.tasks.outage.schemas import UntrainableReason
from app.tasks.outage.training_set import sample_storms
from app.tasks.outage.warnings import UNTRAINABLE_MESSAGES
from app.tasks.storms.columns import (
    LOCATION_COLUMNS,
    WEATHER_NAMES,
    find_network_columns,
    get_column_names,
)
from app.tasks.storms.hazard import CellTerrain
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.storm import list_features
from app.tasks.storms.training_source import StormTrainingSource

MAX_COASTAL_DISTANCE_KM = 50
"""Further inland, `coast_km` only repeats the decay in a track's wind, and weakens its effect."""


@dataclass(frozen=True, kw_only=True)
class OutageTrainingSource(StormTrainingSource):
    untrainable_reason: UntrainableReason | None


def describe_training_source(
    repository: StormRepository,
    get_terrain: Callable[[], CellTerrain],
    input_weather: list[str],
    forecast_storm: str | None,
    unused_features: Sequence[str] = (),
) -> OutageTrainingSource:
    """Describe the past storms but `forecast_storm`, for the features `input_weather`."""
    past_storms = repository.past_storms
    storms = [storm for storm in past_storms if storm.name != forecast_storm]
    held_out_storm = forecast_storm if len(storms) < len(past_storms) else None
    past_weather = list_features(
        bulletin for storm in storms for bulletin in storm.training_bulletins
    )
    # A feature that the input lacks is excluded from the model, not imputed.
    weather = [
        name for name in past_weather if name in input_weather and name not in unused_features
    ]
    required = set(select_primary_winds(input_weather) or input_weather)
    if select_primary_winds(weather):
        required = set(WINDS)  # Any of a past storm's winds can be converted.
    usable_storms = [
        storm for storm in storms if required & set(list_features(storm.training_bulletins))
    ]
    untrainable_reason: UntrainableReason | None = None
    if not storms:
        untrainable_reason = "no_history"
    elif not usable_storms and (TRACK_WIND in required or not input_weather):
        untrainable_reason = "no_past_tracks"

    cells = repository.cells
    excluded = ("cell_id", *get_column_names(*LOCATION_COLUMNS), *input_weather)
    attributes = [
        name for name in cells.columns if name not in excluded and is_feature(cells[name])
    ]
    available = {name: pd.api.types.is_numeric_dtype(cells[name]) for name in attributes}
    available |= dict.fromkeys(input_weather or WEATHER_NAMES, True)
    # Network labels stay available to the models of release 0.1.0, but no new model uses them.
    network_columns = find_network_columns(attributes)
    attributes = [name for name in attributes if name not in network_columns]
    if select_primary_winds(weather) == [TRACK_WIND] and _is_inland(cells):
        attributes = [name for name in attributes if name != "coast_km"]

    def load_dataset() -> Dataset:
        if untrainable_reason:
            raise AppError(untrainable_reason, UNTRAINABLE_MESSAGES[untrainable_reason])
        if not usable_storms:
            text = LazyText(
                "This storm gives {current}, but past storms give {past}. "
                "They need a wind column in common.",
                current=", ".join(input_weather),
                past=", ".join(past_weather),
            )
            raise AppError("no_shared_weather", text)
        history = StormHistory(repository, get_terrain(), forecast_storm)
        return sample_storms(usable_storms, history, weather, weather + attributes)

    return OutageTrainingSource(
        columns=weather + attributes,
        available_columns=available,
        subjects=[storm.name for storm in usable_storms],
        digest=repository.compute_history_digest(excluded_storm=held_out_storm),
        load=load_dataset,
        held_out_subject=held_out_storm,
        forecast_storm=forecast_storm,
        untrainable_reason=untrainable_reason,
    )


def _is_inland(cells: pd.DataFrame) -> bool:
    return "coast_km" in cells and cells["coast_km"].median() > MAX_COASTAL_DISTANCE_KM
