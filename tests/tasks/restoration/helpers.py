import io

import pandas as pd

from app.services.exports import export_run
from app.tasks.restoration.simulate import find_closest_approach, generate_snapshots
from app.tasks.restoration.task import RESTORATION
from app.tasks.storms.simulate import PAST_STORMS, Simulation, read_best_track

HOUR = pd.Timedelta(hours=1)
STORM = "Yagi"
TERRITORY = Simulation(300, has_network=True)


def get_landfall():
    return find_closest_approach(TERRITORY, STORM)


def import_repair_history(driver, storms=PAST_STORMS):
    driver.import_file("cells", TERRITORY.cells)
    driver.import_file("track", pd.concat(map(read_best_track, storms)), yes=True)
    snapshots = [generate_snapshots(TERRITORY, storm, 336, 24) for storm in storms]
    driver.import_file("outages", pd.concat(snapshots), yes=True)
    return driver


def import_snapshots(driver, last_hour):
    return driver.import_file("outages", generate_snapshots(TERRITORY, STORM, last_hour), yes=True)


def predict(driver, **options):
    run, _ = driver.run_task(task=RESTORATION, **options)
    return run


def read_export(driver, run, layout="rows", level=None):
    content = export_run(driver.context, run, "csv", layout, level=level)
    table = pd.read_csv(io.BytesIO(content), dtype={"area": str})
    time_columns = table.filter(regex="^time$|^restored_..?_").columns
    return table.astype(dict.fromkeys(time_columns, "datetime64[s]"))
