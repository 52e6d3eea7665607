"""Which inputs of the outage forecast a territory has, in descending order of their effect.

The order follows the error in a major storm's total without each input: see docs/benchmarks.md.
"""

from dataclasses import dataclass

from app.core.names import join_names
from app.i18n import LazyText
from app.tasks.outage.intervals import MIN_STORM_COUNT
from app.tasks.storms.cell_layers import LINES, TERRAIN
from app.tasks.storms.counts.schemas import TICKETS
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.schemas import BulletinMetadata
from app.tasks.storms.storm import Storm

MAX_LISTED_STORMS = 4
ASSET_COLUMNS = ("line_length_km", "cable_length_km", "poles", "towers")


@dataclass(frozen=True)
class InputStatus:
    label: LazyText
    is_present: bool
    detail: LazyText | str | None
    """What the territory has of it, which may be less than is needed."""
    advice: LazyText
    """Which file supplies it, and what that gains."""
    is_required: bool = False
    """Whether a map with customer counts needs it."""


@dataclass(frozen=True)
class Readiness:
    inputs: list[InputStatus]
    storm: Storm | None
    """The storm whose map can be shown now."""
    has_counts: bool
    """Whether that map has customer counts, and not only a ranking of the cells."""

    @property
    def next_input(self) -> InputStatus | None:
        """The missing input that would improve the forecast most."""
        return next((item for item in self.inputs if not item.is_present), None)


def compute_readiness(repository: StormRepository) -> Readiness:
    inputs = [
        _check_cells(repository),
        _check_outages(repository),
        _check_past_storms(repository),
        _check_new_storm(repository),
        _check_weather(repository),
        _check_terrain(repository),
        _check_storm_count(repository),
        _check_assets(repository),
    ]
    storm = repository.upcoming_storm if repository.has_cells else None
    return Readiness(inputs, storm, has_counts=bool(repository.past_storms))


def _join_storm_names(storms: list[Storm]) -> str:
    return join_names([storm.name for storm in storms], MAX_LISTED_STORMS)


def _has_cell_column(repository: StormRepository, *names: str) -> bool:
    return repository.has_cells and bool(repository.cells.filter(names).notna().any(axis=None))


def _check_cells(repository: StormRepository) -> InputStatus:
    detail = None
    if repository.has_cells:
        detail = LazyText(
            "{customers:,.0f} customers in {cells:,} cells",
            customers=repository.cells["customers"].sum(),
            cells=len(repository.cells),
        )
    advice = LazyText(
        "A list of transformers, meters or cells with their positions and customers, as a table "
        "or a GIS export. Everything else builds on it."
    )
    return InputStatus(
        LazyText("Customers and their positions"),
        repository.has_cells,
        detail,
        advice,
        is_required=True,
    )


def _check_outages(repository: StormRepository) -> InputStatus:
    storms = [storm for storm in repository.storms if storm.outcomes]
    has_tickets = bool(repository.snapshot.list_partitions(TICKETS))
    detail: LazyText | str | None = None
    if storms:
        detail = _join_storm_names(storms)
    elif has_tickets:
        detail = LazyText("Outage tickets")
    advice = LazyText(
        "The outage log of past years, or each cell's customers out in past storms. Without "
        "them, the map ranks the cells and has no customer counts."
    )
    return InputStatus(
        LazyText("Past outages"), bool(storms) or has_tickets, detail, advice, is_required=True
    )


def _check_past_storms(repository: StormRepository) -> InputStatus:
    storms = repository.past_storms
    advice = LazyText(
        "An agency's best-track file for the same years, as CMA, JMA, JTWC or NHC publish it. "
        "The storms that match your outages are taken from it."
    )
    return InputStatus(
        LazyText("Tracks or weather of those storms"),
        bool(storms),
        _join_storm_names(storms),
        advice,
        is_required=True,
    )


def _check_new_storm(repository: StormRepository) -> InputStatus:
    storm = repository.upcoming_storm
    if storm and all(item.get_metadata(BulletinMetadata).is_observed for item in storm.bulletins):
        storm = None  # It is a past storm whose outages are not imported.
    advice = LazyText("A weather model's GRIB2 or NetCDF files, or the storm's forecast track.")
    return InputStatus(
        LazyText("The coming storm"),
        storm is not None,
        storm.name if storm else None,
        advice,
        is_required=True,
    )


def _check_weather(repository: StormRepository) -> InputStatus:
    storms = [storm for storm in repository.past_storms if storm.weather]
    new_storm = repository.upcoming_storm
    missing = LazyText("Weather stations' readings or gridded weather for the past storms.")
    is_present = bool(storms)
    if storms and new_storm and not new_storm.weather:
        missing = LazyText("A gridded forecast for {storm}.", storm=new_storm.name)
        is_present = False
    advice = LazyText(
        "{missing} The total is much more accurate from weather than from tracks alone.",
        missing=missing,
    )
    return InputStatus(
        LazyText("Wind and rain for each cell"), is_present, _join_storm_names(storms), advice
    )


def _check_terrain(repository: StormRepository) -> InputStatus:
    advice = LazyText(
        "A GeoTIFF of elevation. It shows which cells are exposed to the wind, "
        "and which are sheltered."
    )
    is_present = TERRAIN in repository.layers.types or _has_cell_column(repository, "elevation_m")
    return InputStatus(LazyText("Terrain"), is_present, None, advice)


def _check_storm_count(repository: StormRepository) -> InputStatus:
    storm_count = len(repository.past_storms)
    return InputStatus(
        LazyText("At least {count} past storms", count=MIN_STORM_COUNT),
        storm_count >= MIN_STORM_COUNT,
        LazyText("Past storms: {count:,}", count=storm_count) if storm_count else None,
        LazyText("Outages from more years. The forecast then has a prediction interval."),
    )


def _check_assets(repository: StormRepository) -> InputStatus:
    advice = LazyText(
        "A GIS export of the lines, or a count of poles in the cells. The gain is small."
    )
    is_present = LINES in repository.layers.types or _has_cell_column(repository, *ASSET_COLUMNS)
    return InputStatus(LazyText("Lines and poles"), is_present, None, advice)
