"""One table of readings, written in random shapes, units, zones and labels, reads back the same."""

import csv
import io
import random
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from app.ingest.zones import get_tzinfo
from app.tasks.load.importers.readings import LOAD_FILE
from tests.ingest.parsing import parse_file
from tests.support.driver import create_driver

HOME_ZONES = ("Asia/Shanghai", "America/New_York", "Europe/London", "Australia/Sydney")
FILE_ZONES = ("UTC", "UTC+10", "UTC-3:30", "Asia/Tokyo", "America/Chicago")
# Each is the day before the clocks change in one of the zones.
FIRST_DAYS = (
    *("2024-03-09", "2024-03-30", "2024-04-06"),
    *("2024-10-05", "2024-10-26", "2024-11-02"),
)
MEGAWATTS_PER_UNIT = {"MW": 1, "kW": 1e-3, "万千瓦": 10, "GW": 1e3, "kWh": 1e-3, "MWh": 1}
DATE_FORMATS = ("%Y-%m-%d", "%Y/%m/%d", "%d%b%Y", "%Y年%m月%d日", "%Y%m%d")
SERIES = ("North", "东区")
DAY_COUNT = 3


@dataclass
class WrittenTable:
    text: str
    home_zone: str
    answers: dict[str, str]
    expected: pd.DataFrame
    """By series, in order of elapsed time."""


def format_time_cells(generator, style, starts, step):
    """Return the headers of the time columns, one row of cells per start, and the options."""
    date_format = generator.choice(DATE_FORMATS)
    dates = starts.strftime(date_format)
    if style == "period":
        numbers = (starts - starts.normalize()) // step + 1
        return (
            ["Date", generator.choice(["Period", "时段"])],
            list(zip(dates, numbers, strict=True)),
            {},
        )
    if style == "offset":
        return ["Timestamp"], [[start.isoformat()] for start in starts], {}
    if style == "interval":
        ends = (starts + step).strftime(f"{date_format} %H:%M")
        cells = starts.strftime(f"{date_format} %H:%M") + " - " + ends
        return ["Time"], [[cell] for cell in cells], {}
    labels = starts + step if style.startswith("end") else starts
    header = "Interval End" if style == "end in header" else "Time"
    answers = {"time_label": "end"} if style == "end by option" else {}
    if generator.random() < 0.5:
        return [header], [[cell] for cell in labels.strftime(f"{date_format} %H:%M")], answers
    cells = zip(labels.strftime(date_format), labels.strftime("%H:%M"), strict=True)
    return ["Date", header], list(cells), answers


def write_table(seed):
    generator = random.Random(seed)
    home_zone = generator.choice(HOME_ZONES)
    zone = generator.choice([home_zone, generator.choice(FILE_ZONES)])
    step = pd.Timedelta(minutes=generator.choice([15, 30, 60]))
    first_day = pd.Timestamp(generator.choice(FIRST_DAYS))
    last_day = first_day + pd.Timedelta(days=DAY_COUNT)
    starts = pd.date_range(first_day, last_day, freq=step, tz=get_tzinfo(zone), inclusive="left")
    megawatts = np.random.default_rng(seed).uniform(5, 50, (len(starts), len(SERIES))).round(2)
    local_times = starts.tz_convert(home_zone).tz_localize(None)
    expected = pd.concat(
        pd.DataFrame({"series_id": name, "time": local_times, "load_mw": megawatts[:, index]})
        for index, name in enumerate(SERIES)
    )

    unit = generator.choice(list(MEGAWATTS_PER_UNIT))
    hours = step / pd.Timedelta(hours=1) if unit.endswith("h") else 1
    values = [
        [f"{value:.10g}" for value in row] for row in megawatts * hours / MEGAWATTS_PER_UNIT[unit]
    ]
    shapes = ["long", "column per series", "two-row header"]
    if len(starts) * step == pd.Timedelta(days=DAY_COUNT):
        shapes.append("row per day")
    shape = generator.choice(shapes)
    style = generator.choice(
        ["start", "end in header", "end by option", "period", "offset", "interval"]
    )
    time_headers, time_cells, answers = format_time_cells(generator, style, starts, step)
    if shape == "row per day":
        time_headers, answers = ["Date"], {}

    titles = []
    zone_location = generator.choice(["header", "title", "option"])
    if zone != home_zone and zone_location == "header":
        time_headers[-1] += f" ({zone})"
    elif zone != home_zone and zone_location == "title":
        titles.append([f"Time zone: {zone}"])
    elif zone != home_zone:
        answers["timezone"] = zone
    template = generator.choice(["{} ({})", "{}_{}", "{}/{}", "{}【{}】", "title", "option"])
    if template == "option":
        answers["unit"] = unit
    elif template == "title" or shape == "row per day":
        titles.append([f"单位：{unit}"])

    def add_unit(name):
        return template.format(name, unit) if "{" in template else name

    if shape == "long":
        rows = [["Bus", *time_headers, add_unit(generator.choice(["Load", "总有功功率"]))]]
        pairs = [(row, index) for row in range(len(starts)) for index in range(len(SERIES))]
        if generator.random() < 0.5:
            pairs.sort(key=lambda pair: pair[1])
        rows += [[SERIES[index], *time_cells[row], values[row][index]] for row, index in pairs]
    elif shape == "column per series":
        rows = [[*time_headers, *map(add_unit, SERIES), "全网合计"]]
        rows += [[*cells, *row, 99] for cells, row in zip(time_cells, values, strict=True)]
    elif shape == "two-row header":
        rows = [[*time_headers, SERIES[0], "", SERIES[1], ""]]
        rows.append([*[""] * len(time_headers), *[add_unit("有功"), "无功(Mvar)"] * 2])
        rows += [
            [*cells, row[0], 1, row[1], 2] for cells, row in zip(time_cells, values, strict=True)
        ]
    else:
        count = len(starts) // DAY_COUNT
        minutes = (np.arange(count) + style.startswith("end")) * (1440 // count)
        slots = [f"{minute // 60}:{minute % 60:02}" for minute in minutes]
        rows = [["Bus", *time_headers, *slots]]
        if style == "period":
            rows[0][2:] = [f"P{number + 1}" for number in range(count)]
        for index, name in enumerate(SERIES):
            for start in range(0, len(starts), count):
                day_values = [row[index] for row in values[start : start + count]]
                rows.append([name, starts[start].date(), *day_values])
    output = io.StringIO()
    csv.writer(output, delimiter=generator.choice(",\t")).writerows([*titles, *rows])
    return WrittenTable(output.getvalue(), home_zone, answers, expected)


def assert_same_readings(actual, table):
    """Compare by series and local time. The repeated hour must keep its order."""
    actual, expected = (
        frame.astype({"series_id": "str"}).sort_values(["series_id", "time"], kind="stable")
        for frame in (actual, table.expected)
    )
    assert actual["series_id"].tolist() == expected["series_id"].tolist(), table.text[:300]
    assert actual["time"].tolist() == expected["time"].tolist(), table.text[:300]
    np.testing.assert_allclose(actual["load_mw"], expected["load_mw"], err_msg=table.text[:300])


@pytest.mark.parametrize("seed", range(90))
def test_random_layout_parses_to_same_readings(seed):
    table = write_table(seed)
    batch_size = [None, 37, 100][seed % 3]
    frame = parse_file(
        LOAD_FILE, table.text, table.home_zone, batch_size=batch_size, **table.answers
    )
    assert_same_readings(frame, table)


@pytest.mark.parametrize("seed", range(1000, 1006))
def test_random_layout_imports_to_same_readings(tmp_path, seed):
    table = write_table(seed)
    driver = create_driver(tmp_path, zone=table.home_zone)
    driver.import_file("load", table.text, answers=table.answers)
    assert_same_readings(driver.export_stored("load"), table)
