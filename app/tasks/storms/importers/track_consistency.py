"""Detects a wrong wind unit by comparing a storm's weather with the wind field of its track."""

import math
from statistics import median

import numpy as np
import pandas as pd

from app.cyclone.field import WindFieldSampler
from app.cyclone.profile import KNOT_MS, MIN_TRACK_WIND_MS
from app.cyclone.track import Track
from app.i18n import LazyText
from app.ingest.parsed_table import ParsedTable
from app.tasks.storms.cell_repository import find_indices
from app.tasks.storms.columns import GUST, WIND
from app.tasks.storms.importers.plausibility import WIND_QUANTILE, WindStatistics, confirm_wind
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.schemas import WeatherMetadata
from app.tasks.storms.storm import WEATHER, Storm
from app.tasks.storms.timeline import read_track_so_far

DEFAULT_RATIOS = {WIND.name: 0.85, GUST.name: 1.2}
"""Wind over open land relative to the track's wind, which is a mean over water."""
RATIO_TOLERANCE = math.sqrt(1 / KNOT_MS)
"""The geometric midpoint between a wind in m/s and the same wind in knots."""
MAX_PAST_STORM_COUNT = 8
SAMPLE_CELL_COUNT = 400
SAMPLE_SPACING_DEG = 0.1


def check_against_track(
    table: ParsedTable,
    storm: Storm,
    statistics: WindStatistics,
    cell_ids: pd.Series[str],
    rows: pd.DataFrame,
    repository: StormRepository,
) -> None:
    """Prompt if a wind with no stated unit is far stronger than the track of `storm` implies.

    `statistics` describes the weather of `cell_ids`, and `rows` holds the file's rows. The expected
    ratio to the track's wind is the median over past storms, because it depends on the terrain.
    """
    names = [name for name in DEFAULT_RATIOS if name in statistics and table.is_unit_assumed(name)]
    if not names or not storm.tracks or not repository.has_cells:
        return
    cells = repository.cells[find_indices(repository.cells["cell_id"], cell_ids) >= 0]
    if cells.empty:
        return
    track_wind_ms = _compute_track_wind(repository, storm, cells)
    past_ratios = _list_past_ratios(repository, storm)
    for name in names:
        ratios = [past[name] for past in past_ratios if name in past] or [DEFAULT_RATIOS[name]]
        expected_ms = median(ratios) * track_wind_ms
        if statistics[name] > RATIO_TOLERANCE * expected_ms:
            reason = LazyText(
                "The strong winds of {storm} are about {value:.0f} m/s, and its track implies "
                "about {expected:.0f} m/s.",
                storm=storm.name,
                value=statistics[name],
                expected=expected_ms,
            )
            confirm_wind(table, rows, f"strong_{name}", name, reason)


def _list_past_ratios(repository: StormRepository, storm: Storm) -> list[WindStatistics]:
    """Return the wind statistics of the other recent past storms, divided by their track's wind."""
    bulletins = [
        (weather, past_storm)
        for past_storm in repository.past_storms
        if past_storm.name != storm.name
        and (weather := past_storm.get_training_bulletin(WEATHER))
        and past_storm.tracks
    ]
    ratios = []
    for weather, past_storm in bulletins[-MAX_PAST_STORM_COUNT:]:
        track_wind_ms = _compute_track_wind(repository, past_storm, repository.cells)
        statistics = weather.get_metadata(WeatherMetadata).wind_statistics
        ratios.append({name: value / track_wind_ms for name, value in statistics.items()})
    return ratios


def _compute_track_wind(repository: StormRepository, storm: Storm, cells: pd.DataFrame) -> float:
    """Return the `WIND_QUANTILE` of the track's peak wind over a sample of `cells`, in m/s."""
    sample = cells.iloc[:: math.ceil(len(cells) / SAMPLE_CELL_COUNT)]
    sampler = WindFieldSampler(
        sample["lon"].to_numpy(), sample["lat"].to_numpy(), spacing_deg=SAMPLE_SPACING_DEG
    )
    fixes = read_track_so_far(
        repository.snapshot, storm.list_track_sources(storm.training_bulletins)
    )
    peaks = sampler.compute_sheltered_peak(Track.from_fixes(fixes))
    return max(float(np.quantile(peaks, WIND_QUANTILE)), MIN_TRACK_WIND_MS)
