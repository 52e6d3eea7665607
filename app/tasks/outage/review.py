"""Compares a stored forecast with the storm's outcome, over the cells that have both."""

from collections.abc import Sequence

import pandas as pd

from app.db import runs
from app.tasks.outage.bulletins import StormForecast
from app.tasks.outage.schemas import BulletinReview, OutcomeComparison
from app.tasks.storms.cell_repository import align_to_cells
from app.tasks.storms.repository import StormRepository
from app.tasks.storms.storm import Storm


def read_outcome(repository: StormRepository, storm: Storm) -> pd.DataFrame:
    """Return `cell_id` and `customers_out` for `storm`, which must have an outcome."""
    if storm.final_counts:
        return repository.read_latest_rows(storm.final_counts)
    return repository.cells[["cell_id"]].join(repository.read_counts(storm.outcomes))


def read_actual_counts(
    repository: StormRepository, storm: Storm, table: pd.DataFrame
) -> pd.Series[float]:
    """Return the final count for each row of the forecast `table`, capped at its `customers`.

    The count is NaN where it is unknown. `storm` must have an outcome.
    """
    counts = align_to_cells(read_outcome(repository, storm), table["cell_id"])
    return counts["customers_out"].clip(upper=table["customers"])


def select_compared_counts(cells: pd.DataFrame) -> pd.DataFrame:
    """Return `compared_out` (the forecast), `actual` and `miss`, all NaN unless a cell has both."""
    miss = cells["customers_out"] - cells["actual"]
    counts = pd.DataFrame(
        {"compared_out": cells["customers_out"], "actual": cells["actual"], "miss": miss}
    )
    return counts.where(miss.notna(), axis="index")


def compare_with_outcome(cells: pd.DataFrame) -> OutcomeComparison | None:
    """Sum the forecast table `cells`, which has `actual`. Return None if no cell has both."""
    counts = select_compared_counts(cells).dropna()
    if counts.empty:
        return None
    forecast_total = round(counts["compared_out"].sum())
    actual_total = round(counts["actual"].sum())
    return OutcomeComparison(
        compared_cell_count=len(counts),
        compared_out=forecast_total,
        actual=actual_total,
        relative_error=forecast_total / actual_total - 1 if actual_total else None,
    )


def compare_forecasts(
    repository: StormRepository, storm: Storm, forecasts: Sequence[StormForecast]
) -> list[BulletinReview]:
    """Compare each of `forecasts` with the outcome of `storm`, if they share a cell."""
    reviews = []
    for forecast in forecasts:
        table = runs.read_result(repository.snapshot.db, forecast.run)
        actual = read_actual_counts(repository, storm, table)
        if comparison := compare_with_outcome(table.assign(actual=actual)):
            review = BulletinReview(
                **dict(comparison),
                run_id=forecast.run.id,
                bulletin_id=forecast.summary.bulletin_id,
                is_ex_ante=forecast.summary.is_ex_ante,
            )
            reviews.append(review)
    return reviews
