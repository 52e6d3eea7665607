"""A simulated territory around Xuwen county, for the demo, the tests and the benchmarks.

The coastline and the typhoon tracks are real (see static/README.md). Terrain, assets, weather
and outages are generated from a seed, and do not describe the real grid.
"""

from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from itertools import cycle
from zlib import crc32

import numpy as np
import pandas as pd
import scipy
import shapely
from numpy.typing import NDArray

from app.core.sphere import KM_PER_DEGREE
from app.core.types import FloatArray
from app.geo.land import clip_land, compute_bounds, is_on_land

COUNTY_CELL_COUNT = 1641
PAST_STORMS = ("Rammasun", "Kalmaegi", "Mujigae")
# The origin is in the strait off the county's southern tip. The territory is the nearest land to
# its north.
ORIGIN_LON = 110.2
ORIGIN_LAT = 20.2
KM_PER_LON_DEGREE = KM_PER_DEGREE * np.cos(np.radians(20.4))
DISTRICTS_PER_COUNTY = 5
FEEDERS_PER_OFFICE = 4
SITE_KINDS = ("水厂 waterworks", "变电站 substation")
TOWNS = {
    "徐城 Xucheng": (110.17, 20.33),
    "海安 Hai'an": (110.22, 20.28),
    "南山 Nanshan": (110.10, 20.28),
    "角尾 Jiaowei": (109.96, 20.27),
    "西连 Xilian": (109.92, 20.39),
    "迈陈 Maichen": (110.01, 20.35),
    "城北 Chengbei": (110.12, 20.40),
    "下桥 Xiaqiao": (110.15, 20.50),
    "龙塘 Longtang": (110.33, 20.33),
    "曲界 Qujie": (110.33, 20.48),
    "前山 Qianshan": (110.44, 20.39),
    "下洋 Xiayang": (110.47, 20.47),
    "锦和 Jinhe": (110.42, 20.56),
    "和安 He'an": (110.36, 20.63),
    "新寮 Xinliao": (110.46, 20.63),
}


def _project_to_km(lon: FloatArray, lat: FloatArray) -> FloatArray:
    """Return km east and north of the origin, with shape `(point_count, 2)`."""
    return np.column_stack(
        [(lon - ORIGIN_LON) * KM_PER_LON_DEGREE, (lat - ORIGIN_LAT) * KM_PER_DEGREE]
    )


def read_best_track(storm: str) -> pd.DataFrame:
    """Return the real best track of `storm` as a `track` file, in China Standard Time."""
    with (files("app.tasks.storms") / "tracks.csv").open("rb") as source:
        fixes = pd.read_csv(source, parse_dates=["time"])
    local_time = fixes["time"].dt.tz_convert("Asia/Shanghai").dt.tz_localize(None)
    return fixes.assign(time=local_time, wind_averaging_min=1)[fixes["storm"] == storm]


def generate_bulletin(
    storm: str, fix_index: int, north_km: float = 0, strength: float = 1
) -> pd.DataFrame:
    """Return a simulated forecast track, issued at fix `fix_index` of the best track.

    At a lead time of one day, it is `north_km` too far north and its wind is scaled by `strength`.
    """
    fixes = read_best_track(storm)
    issue_time = fixes["time"].iloc[fix_index]
    lead_days = ((fixes["time"] - issue_time).dt.total_seconds() / 86400).clip(0)
    return fixes.assign(
        issue_time=issue_time,
        lat=(fixes["lat"] + lead_days * north_km / KM_PER_DEGREE).round(2),
        max_wind_kt=(fixes["max_wind_kt"] * strength ** lead_days.clip(upper=1)).round(),
    )


def _interpolate_track(storm: str) -> FloatArray:
    """Return one row per hour: km east, km north, and peak wind over land in m/s."""
    fixes = read_best_track(storm).set_index("time")[["lon", "lat", "max_wind_kt"]]
    hourly = fixes.resample("1h").interpolate()
    positions_km = _project_to_km(hourly["lon"].to_numpy(), hourly["lat"].to_numpy())
    return np.column_stack([positions_km, hourly["max_wind_kt"] * 0.39])


def _add_network(table: pd.DataFrame) -> pd.DataFrame:
    """Add counties, and one office and substation per district, whose feeders serve sectors."""
    positions = table.groupby("district")[["lon", "lat"]]
    centers = positions.mean()
    district_indices = positions.ngroup().to_numpy()
    cell_positions: FloatArray = table[["lon", "lat"]].to_numpy()
    center_positions: FloatArray = centers.to_numpy()[district_indices]
    east, north = (cell_positions - center_positions).T
    sectors = np.floor(np.arctan2(north, east) / (2 * np.pi) % 1 * FEEDERS_PER_OFFICE).astype(int)
    county_numbers = (
        centers["lon"].rank(method="first").astype(int) - 1
    ) // DISTRICTS_PER_COUNTY + 1
    counties = ("C" + county_numbers.astype("str").str.zfill(2)).array.take(district_indices)
    districts = table["district"]
    return table.assign(
        county=counties,
        office=districts + " 供电所",
        feeder=districts + " F" + pd.Series(sectors % FEEDERS_PER_OFFICE + 1).astype("str"),
        substation=districts + " 变电站",
    )


@dataclass(frozen=True)
class Simulation:
    """A territory of 1 km cells. Its tables have the columns of the import files."""

    cell_count: int = COUNTY_CELL_COUNT
    seed: int = 0
    has_network: bool = False
    """Whether `cells` also has `county`, `office`, `feeder` and `substation`."""

    def _create_rng(self, stream_name: str) -> np.random.Generator:
        return np.random.default_rng([self.seed, crc32(stream_name.encode())])

    @cached_property
    def _centers(self) -> tuple[FloatArray, FloatArray]:
        """The cells' `(lon, lat)`."""
        extent_km = int(1.6 * np.sqrt(self.cell_count)) + 15
        east_grid, north_grid = np.meshgrid(range(-extent_km, extent_km), range(extent_km))
        east = east_grid.ravel()
        north = north_grid.ravel()
        lon = ORIGIN_LON + east / KM_PER_LON_DEGREE
        lat = ORIGIN_LAT + north / KM_PER_DEGREE
        land = np.flatnonzero(is_on_land(lon, lat))
        sideways_km: FloatArray = np.abs(east)[land]
        inland_km: FloatArray = (north - 0.12 * east)[land]
        distance = np.maximum(sideways_km, inland_km)
        nearest = np.argsort(distance, kind="stable")[: self.cell_count]
        selected = np.sort(land[nearest])
        return lon[selected].round(5), lat[selected].round(5)

    @cached_property
    def _centers_km(self) -> FloatArray:
        lon, lat = self._centers
        return _project_to_km(lon, lat)

    def _generate_field(self, stream_name: str, wavelength_km: float) -> FloatArray:
        """Return a smooth random field over the cells, with a standard deviation of about 1."""
        rng = self._create_rng(stream_name)
        wave_vectors = rng.normal(0, 2 * np.pi / wavelength_km, (2, 8))
        phases = rng.uniform(0, 7, 8)
        return np.asarray(np.sin(self._centers_km @ wave_vectors + phases).sum(axis=1) / 2)

    @cached_property
    def cells(self) -> pd.DataFrame:
        lon, lat = self._centers
        rng = self._create_rng("cells")
        cell_count = self.cell_count
        coastline = shapely.segmentize(clip_land(compute_bounds(lon, lat, 20)).boundary, 0.01)
        coast_lon, coast_lat = shapely.get_coordinates(coastline).T
        coast_tree = scipy.spatial.KDTree(_project_to_km(coast_lon, coast_lat))
        coast_km = coast_tree.query(self._centers_km, eps=0.1, workers=-1)[0]
        districts, town_km = self._assign_districts()
        urbanization = np.exp(-town_km / 1.8)
        customers = np.round(np.exp(rng.normal(4.2 + 3.2 * urbanization, 0.7)))
        customers[(rng.random(cell_count) < 0.1) & (urbanization < 0.1)] = 0
        tree_cover_pct = (
            scipy.special.expit(self._generate_field("trees", 14) - 0.6 - 3 * urbanization) * 100
        )
        line_km = 0.4 * customers**0.45 * rng.lognormal(0, 0.3, cell_count)
        relief = np.exp(0.35 * self._generate_field("hills", 25))
        land_cover = np.select(
            [urbanization > 0.4, tree_cover_pct > 55],
            ["建成区 town", "林地 forest"],
            "农田 farmland",
        )
        cells = pd.DataFrame(
            {
                "cell_id": np.char.zfill(
                    np.arange(1, cell_count + 1).astype(str), len(str(cell_count))
                ),
                "district": districts,
                "lon": lon,
                "lat": lat,
                "customers": customers,
                "elevation_m": np.round(160 * np.tanh(coast_km / 16) * relief),
                "slope_deg": np.round(2 * relief * rng.gamma(2, 0.5, cell_count), 1),
                "aspect_deg": rng.integers(0, 360, cell_count),
                "coast_km": np.round(coast_km, 1),
                "land_cover": land_cover,
                "tree_cover_pct": np.round(tree_cover_pct),
                "soil_clay_pct": np.round(
                    scipy.special.expit(0.5 * self._generate_field("soil", 20) - 0.5) * 100
                ),
                "line_length_km": np.round(line_km, 2),
                "cable_length_km": np.round(line_km * urbanization * rng.random(cell_count), 2),
                "line_age_years": np.round(np.clip(16 + 5 * self._generate_field("age", 9), 1, 45)),
                "poles": rng.poisson(18 * line_km),
                "towers": rng.poisson(0.15 * line_km),
                "transformers": np.ceil(customers / 70),
            }
        )
        return _add_network(cells) if self.has_network else cells

    def generate_transformers(self) -> pd.DataFrame:
        """Return a `meters` file, whose transformers share the customers of each cell equally.

        Its import builds other cells than `cells`, so storm files must match them by position.
        """
        rows = self.cells.index.repeat(self.cells["transformers"].astype(int))
        cells = self.cells.loc[rows].reset_index(drop=True)
        offsets_km = self._create_rng("transformers").uniform(-0.45, 0.45, (2, len(cells)))
        ordinals = cells.groupby("cell_id").cumcount()
        table = pd.DataFrame(
            {
                "transformer_id": "T" + cells["cell_id"] + "-" + (ordinals + 1).astype("str"),
                "lon": (cells["lon"] + offsets_km[0] / KM_PER_LON_DEGREE).round(5),
                "lat": (cells["lat"] + offsets_km[1] / KM_PER_DEGREE).round(5),
                "customers": (cells["customers"] + ordinals) // cells["transformers"],
                "district": cells["district"],
            }
        )
        return _add_network(table)

    def _assign_districts(self) -> tuple[NDArray[np.str_], FloatArray]:
        """Return each cell's nearest town and its distance in km.

        A territory larger than the county gets extra, numbered towns.
        """
        town_lon, town_lat = np.array(list(TOWNS.values())).T
        extra_count = max(0, (self.cell_count - COUNTY_CELL_COUNT) // 400)
        extra_rows = self._create_rng("towns").choice(self.cell_count, extra_count, replace=False)
        towns_km = np.vstack([_project_to_km(town_lon, town_lat), self._centers_km[extra_rows]])
        names = np.array([*TOWNS, *(f"D{index:04}" for index in range(extra_count))])
        distance_km, nearest = scipy.spatial.KDTree(towns_km).query(self._centers_km, workers=-1)
        return names[nearest], np.asarray(distance_km)

    def generate_sites(self) -> pd.DataFrame:
        """Return hospitals in six towns, and waterworks and substations in six random cells."""
        hospitals = [
            (f"{town} 医院 hospital", lon, lat, "医院 hospital", 1)
            for town, (lon, lat) in TOWNS.items()
        ]
        locations = self.cells.sample(6, random_state=self.seed)[["district", "lon", "lat"]]
        utilities = [
            (f"{town} {kind}", lon, lat, kind, 2)
            for (town, lon, lat), kind in zip(locations.to_numpy(), cycle(SITE_KINDS))
        ]
        return pd.DataFrame(
            hospitals[:6] + utilities, columns=["name", "lon", "lat", "kind", "priority"]
        )

    def generate_weather(self, storm: str, strength: float = 1.0) -> pd.DataFrame:
        """Return the weather of a vortex on the track of `storm`, with winds scaled by `strength`.

        The vortex is enlarged for a large territory.
        """
        vortex_scale = max(1.0, np.sqrt(self.cell_count / COUNTY_CELL_COUNT) / 3)
        east, north = (self._centers_km / vortex_scale).T
        exposure = 0.86 + 0.16 * np.exp(-self.cells["coast_km"].to_numpy() / 4)
        exposure *= strength * (1 + 0.03 * self._generate_field(f"{storm} wind", 18))
        peak_wind = np.zeros(self.cell_count)
        direction = np.zeros(self.cell_count)
        hours_above_20 = np.zeros(self.cell_count)
        hours_above_30 = np.zeros(self.cell_count)
        total_rain = np.zeros(self.cell_count)
        peak_rain = np.zeros(self.cell_count)
        min_distance_km = np.full(self.cell_count, np.inf)
        for eye_east, eye_north, storm_wind in _interpolate_track(storm):
            offset_east = east - eye_east
            offset_north = north - eye_north
            distance_km = np.hypot(offset_east, offset_north) + 0.1
            # The wind peaks 25 km from the eye, and on the right of a westbound storm.
            profile = np.minimum(0.5 + distance_km / 50, (25 / distance_km) ** 0.55)
            wind = storm_wind * exposure * profile
            wind *= 1 + 0.08 * offset_north / distance_km
            is_peak = wind > peak_wind
            direction[is_peak] = np.arctan2(offset_north[is_peak], -offset_east[is_peak])
            peak_wind = np.maximum(peak_wind, wind)
            min_distance_km = np.minimum(min_distance_km, distance_km)
            hours_above_20 += wind > 20
            hours_above_30 += wind > 30
            hourly_rain = 0.5 * storm_wind * np.exp(-distance_km / 130)
            total_rain += hourly_rain
            peak_rain = np.maximum(peak_rain, hourly_rain)
        rain_factor = np.exp(0.18 * self._generate_field(f"{storm} rain", 30))
        gust_factor = 1.42 + 0.04 * self._generate_field(f"{storm} gusts", 10)
        return pd.DataFrame(
            {
                "storm": storm,
                "cell_id": self.cells["cell_id"],
                "max_wind_ms": peak_wind.round(1),
                "gust_ms": (peak_wind * gust_factor).round(1),
                "wind_force": np.minimum(((peak_wind / 0.836) ** (2 / 3)).round(), 17),
                "wind_dir_deg": np.degrees(direction).round() % 360,
                "hours_above_20": hours_above_20,
                "hours_above_30": hours_above_30,
                "rain_mm": (total_rain * rain_factor).round(),
                "rain_24h_mm": (0.85 * total_rain * rain_factor).round(),
                "rain_1h_mm": (2 * peak_rain * rain_factor).round(),
                "track_distance_km": min_distance_km.round(1),
            }
        )

    def generate_past_storm(self, storm: str, strength: float = 1.0) -> pd.DataFrame:
        """Return the weather with `customers_out`, which also depends on unobserved effects."""
        weather = self.generate_weather(storm, strength)
        cells = self.cells
        rng = self._create_rng(f"{storm} outages")
        overhead_line_km = cells["line_length_km"] - cells["cable_length_km"]
        logit = (
            4.5 * np.log(weather["gust_ms"] / 54)
            + 0.7 * np.log((overhead_line_km + 0.1) / 2.5)
            + 0.02 * (cells["tree_cover_pct"] - 35)
            + 0.06 * (cells["line_age_years"] - 16)
            + 0.001 * (weather["rain_mm"] - 250)
            + 0.4 * self._generate_field(f"{storm} luck", 12)
            + rng.normal(0, 0.25)
        )
        mean_share = scipy.special.expit(logit.to_numpy())
        share = rng.beta(4 * mean_share + 1e-3, 4 * (1 - mean_share) + 1e-3)
        return weather.assign(customers_out=rng.binomial(cells["customers"].astype(int), share))
