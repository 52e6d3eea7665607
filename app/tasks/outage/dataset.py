"""Builds forecast inputs and backtest folds from a territory's cells and storms."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import pandas as pd

from app.core.errors import AppError
from app.core.parameters import InputSource
from app.cyclone.landfall import find_landfall_time
from app.cyclone.track import Track
from app.cyclone.track_errors import TrackErrors
from app.db.tables import DataPartition
from app.geo.interpolation import Lattice
from app.i18n import LazyText
from app.services.snapshot import Snapshot
from app.services.task_data import (
    BacktestFold,
    ForecastInput,
    TaskData,
)
from app.tasks.outage.features import TRACK_WIND, add_regional_winds
from app.tasks.outage.history import StormHistory, list_bases
from app.tasks.outage.lead_backtest import BacktestLead, find_issued_bulletin, list_leads
from app.tasks.outage.schemas import OutageOptions
from app.tasks.outage.training_set import build_dataset
from app.tasks.outage.training_source import OutageTrainingSource, describe_training_source
from app.tasks.outage.wind_basis import (
    THRESHOLD_FEATURES,
    TRACK_BASIS,
    Basis,
    WindConversion,
    convert_winds,
)
from app.tasks.storms.areas import require_level
from app.tasks.storms.hazard import BASE_SCENARIO, CellTerrain, Hazard, Scenario
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.response_levels import ResponseLevels
from app.tasks.storms.schemas import BulletinMetadata, TrackMetadata, WeatherMetadata
from app.tasks.storms.storm import TRACK, WEATHER, Storm, list_features
from app.tasks.storms.timeline import read_track_so_far

LANDFALL_LATTICE_STEP_DEG = 0.1
PARTITION_TYPES: Mapping[InputSource, str] = {"weather": WEATHER, "track": TRACK}


@dataclass(frozen=True, kw_only=True)
class OutageInput(ForecastInput[pd.DataFrame]):
    """One row per cell, with the weather of one storm as of one bulletin."""

    bulletin_id: int
    newest_input: InputSource
    """`track` if the newest bulletin in use is a forecast track."""
    unobserved_inputs: frozenset[InputSource]
    """The inputs whose bulletin is a forecast, as opposed to an observation."""
    weather_features: list[str]
    """The features that the bulletins supply."""
    weather: pd.DataFrame
    """Each cell's weather as the bulletins supply it, before `conversions`."""
    bases: list[Basis]
    """The winds that the bulletins supply."""
    conversions: list[WindConversion]
    """What was applied to the winds of `dataset`, to put them on the basis of the past storms."""
    read_members: Callable[[], list[pd.DataFrame]]
    """Returns `weather` in each of the bulletin's ensemble members."""
    measure_track_errors: Callable[[], TrackErrors]
    """Returns the errors of the past storms' track forecasts."""
    cell_partition_ids: tuple[int, ...]
    segments: pd.DataFrame
    """`StormRepository.segments`, whose `cell_row` is a row of `dataset`."""
    track_count: int
    """The number of bulletins that supply the track of `hazard`."""
    hazard: Hazard | None
    """None if no track is in use."""
    passage: pd.DataFrame
    """Each cell's peak wind and gale times. It has no columns if no track is in use."""
    response_levels: ResponseLevels
    lead: BacktestLead | None = None
    """Set in a backtest by lead."""


type OutageFold = BacktestFold[pd.DataFrame, OutageInput]


class OutageData(TaskData[OutageOptions, pd.DataFrame, OutageInput]):
    def __init__(self, snapshot: Snapshot) -> None:
        self.repository = StormRepository(snapshot)

    @property
    def has_inputs(self) -> bool:
        return any(storm.bulletins for storm in self.repository.storms)

    def compute_digest(self, subject: str) -> str:
        return self.repository.compute_history_digest(excluded_storm=subject)

    def build_input(
        self, options: OutageOptions, scenario: Scenario = BASE_SCENARIO
    ) -> OutageInput:
        """Return the input that `options` selects, with `scenario` applied to its track."""
        repository = self.repository
        storm = repository.find_storm(options.storm) if options.storm else repository.upcoming_storm
        if storm is None:
            text = LazyText(
                "No storm awaits a forecast. Import its weather, or name one (--storm)."
            )
            raise AppError("no_storm", text)
        bulletins = _filter_bulletins(storm.select_bulletins(options.bulletin_id), options.inputs)
        if not bulletins and options.inputs == "track":
            text = LazyText("{storm} has no track yet. Import it first.", storm=storm.name)
            raise AppError("no_track", text)
        if not bulletins:
            text = LazyText("{storm} has no weather yet. Import it first.", storm=storm.name)
            raise AppError("no_weather", text)
        if options.level:
            require_level(repository.segments, options.level)
        return self._read_input(storm, bulletins, scenario)

    def get_training_source(self, options: OutageOptions) -> OutageTrainingSource:
        bulletins = [bulletin for storm in self.repository.storms for bulletin in storm.bulletins]
        bulletins = _filter_bulletins(bulletins, options.inputs)
        history = StormHistory(self.repository, self._terrain, None)
        features = [*list_features(bulletins), *history.select_winds(list_bases(bulletins))]
        return describe_training_source(
            self.repository, lambda: self._terrain, features, forecast_storm=None
        )

    def get_source_for_input(self, forecast_input: OutageInput) -> OutageTrainingSource:
        conversions = forecast_input.conversions
        targets = [conversion.target_column for conversion in conversions]
        return describe_training_source(
            self.repository,
            lambda: self._terrain,
            [*forecast_input.weather_features, *targets],
            forecast_input.subject,
            unused_features=THRESHOLD_FEATURES if conversions else (),
        )

    def list_backtest_folds(self, options: OutageOptions) -> Sequence[Callable[[], OutageFold]]:
        """Return one leave-one-storm-out fold for each past storm that has the inputs."""
        loaders = [
            partial(self._load_fold, storm, bulletins)
            for storm in self.repository.past_storms
            if (bulletins := _filter_bulletins(storm.training_bulletins, options.inputs))
        ]
        if len(self.repository.past_storms if options.lead else loaders) < 2:
            text = LazyText(
                "A backtest needs two past storms: one to learn from and one to hold out."
            )
            if options.inputs == "track":
                text = LazyText("{text} Both need a track.", text=text)
            raise AppError("little_history", text)
        return self._list_lead_folds(options.lead, options.inputs) if options.lead else loaders

    def _list_lead_folds(
        self, requested_lead: str, inputs: InputSource | None
    ) -> list[Callable[[], OutageFold]]:
        """Return a fold for each past storm and lead at which a forecast had been issued."""
        leads = list_leads(requested_lead)
        cases = []
        for storm in self.repository.past_storms:
            if landfall := self._find_landfall(storm):
                bulletins = _filter_bulletins(storm.bulletins, inputs)
                for lead in leads:
                    time = landfall - pd.Timedelta(hours=lead.hours)
                    if bulletin := find_issued_bulletin(bulletins, time):
                        cases.append((storm, bulletin, lead))
        if not any(lead.is_requested for _, _, lead in cases):
            text = LazyText(
                "No past storm has a track, and a forecast that was issued {lead} before landfall. "
                "Import past bulletins with their issue_time.",
                lead=requested_lead,
            )
            raise AppError("no_bulletins", text)
        # The leads of one storm share a source, and so one trained model.
        sources: dict[tuple[str, ...], OutageTrainingSource] = {}

        def load_fold(storm: Storm, bulletin: DataPartition, lead: BacktestLead) -> OutageFold:
            test = replace(self._read_input(storm, [bulletin], BASE_SCENARIO), lead=lead)
            source = self.get_source_for_input(test)
            return BacktestFold(sources.setdefault((storm.name, *source.columns), source), test)

        return [partial(load_fold, *case) for case in cases]

    def _find_landfall(self, storm: Storm) -> pd.Timestamp | None:
        sources = storm.list_track_sources(storm.training_bulletins)
        if not sources:
            return None
        track = Track.from_fixes(read_track_so_far(self.repository.snapshot, sources))
        lattice = Lattice(self._terrain.lon, self._terrain.lat, LANDFALL_LATTICE_STEP_DEG)
        return find_landfall_time(track, lattice.lon, lattice.lat)

    def _load_fold(self, storm: Storm, bulletins: list[DataPartition]) -> OutageFold:
        test = self._read_input(storm, bulletins, BASE_SCENARIO)
        return BacktestFold(self.get_source_for_input(test), test)

    @cached_property
    def _terrain(self) -> CellTerrain:
        return CellTerrain(self.repository.cells, self.repository.layers.read_elevation_model())

    def _read_input(
        self, storm: Storm, bulletins: list[DataPartition], scenario: Scenario
    ) -> OutageInput:
        """Build the input from `bulletins`, which has at most one partition of each type."""
        repository = self.repository
        by_type = {bulletin.partition_type: bulletin for bulletin in bulletins}
        weather = repository.cells[[]]
        if WEATHER in by_type:
            weather = repository.read_weather(by_type[WEATHER])
        hazard = None
        passage = repository.cells[[]]
        track_sources = storm.list_track_sources(bulletins)
        history = StormHistory(repository, self._terrain, storm.name)
        partitions = [*repository.territory_partitions, *track_sources[:-1], *bulletins]
        if track := by_type.get(TRACK):
            issue_time = track.get_metadata(TrackMetadata).forecast_issue_time
            fixes = read_track_so_far(repository.snapshot, track_sources)
            hazard = Hazard.from_fixes(fixes, issue_time, self._terrain, history.track_basis)
            if scenario:
                hazard = hazard.apply_scenario(scenario)
            passage = self._terrain.sampler.summarize_passage(hazard.track)
            weather = weather.assign(**{TRACK_WIND: passage.pop(TRACK_WIND)})
            if hazard.converted_track is not None:
                wind = self._terrain.sampler.compute_sheltered_peak(hazard.converted_track)
                weather = weather.assign(**{TRACK_WIND: wind})
                partitions += history.partitions
        conversions = _list_conversions(history, bulletins)
        dataset = build_dataset(repository, storm, convert_winds(weather, conversions))
        completed_winds = history.estimate_missing_winds(dataset.features)
        if completed_winds or conversions:
            partitions += history.partitions

        unobserved_inputs = frozenset(
            source
            for source, partition_type in PARTITION_TYPES.items()
            if partition_type in by_type
            and not by_type[partition_type].get_metadata(BulletinMetadata).is_observed
        )
        is_track_newest = bulletins[-1] is track and "track" in unobserved_inputs
        return OutageInput(
            subject=storm.name,
            dataset=replace(
                dataset, features=add_regional_winds(dataset.features, completed_winds)
            ),
            partition_ids=list(dict.fromkeys(partition.id for partition in partitions)),
            bulletin_id=bulletins[-1].id,
            newest_input="track" if is_track_newest else "weather",
            unobserved_inputs=unobserved_inputs,
            weather_features=list_features(bulletins),
            weather=weather,
            bases=list_bases(bulletins),
            conversions=conversions,
            read_members=partial(_read_members, repository, by_type.get(WEATHER)),
            measure_track_errors=history.measure_track_errors,
            cell_partition_ids=tuple(partition.id for partition in repository.cell_partitions),
            segments=repository.segments,
            track_count=len(track_sources),
            hazard=hazard,
            passage=passage,
            response_levels=ResponseLevels.from_territory(repository.snapshot.territory),
        )


def _list_conversions(
    history: StormHistory, bulletins: list[DataPartition]
) -> list[WindConversion]:
    """Return the conversions of the winds of `bulletins`, which are in order of issue time."""
    bases = list_bases(bulletins)
    if any(basis.origin == "model" for basis in list_bases(bulletins[-1:])):
        # A model run supersedes an earlier track, even one that would need no conversion.
        bases = [basis for basis in bases if basis != TRACK_BASIS]
    return history.list_conversions(bases, history.select_winds(bases))


def _read_members(repository: StormRepository, weather: DataPartition | None) -> list[pd.DataFrame]:
    if weather is None or not weather.get_metadata(WeatherMetadata).member_count:
        return []
    return repository.read_members(weather, repository.cells["cell_id"])


def _filter_bulletins(
    bulletins: list[DataPartition], inputs: InputSource | None
) -> list[DataPartition]:
    if inputs is None:
        return bulletins
    partition_type = PARTITION_TYPES[inputs]
    return [bulletin for bulletin in bulletins if bulletin.partition_type == partition_type]
