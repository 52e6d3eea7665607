"""Import and export of the `losses` file: transformer areas, in one period or many."""

import numpy as np
import pandas as pd

from app.i18n import LazyText
from app.ingest.aggregation import Quantity
from app.ingest.columns import FEATURE, ColumnSpec, normalize_header
from app.ingest.duplicates import DuplicateRules
from app.ingest.parsed_table import ParsedTable
from app.ingest.prompts import ImportPrompts, InputRequiredError
from app.services.file_type import CoverageEntry, FileType, ImportPlan, create_nothing_stored_error
from app.services.snapshot import Snapshot
from app.tasks.line_loss import columns
from app.tasks.line_loss.columns import AREA, EXPORTED, POWER_FACTOR, RATE, SOLD, SUPPLIED
from app.tasks.line_loss.repository import LOSSES, compute_loss_rates, create_partition, load_rows
from app.tasks.series.columns import MULTIPLIER_COLUMNS
from app.tasks.series.coverage import compute_spans
from app.tasks.series.multipliers import apply_multiplier, read_multiplier_factors

MAX_FRACTION = 1.0
"""A column may hold fractions if its 90th percentile is at most this, which would be 100%."""
MIN_PERCENTAGE = 0.15
"""A column with a lower median holds fractions, because no area loses as little as 0.15%."""
RATE_UNIT_CHOICES = {
    "fraction": LazyText("Fractions: 0.032 is 3.2%"),
    "percent": LazyText("Percentages: 3.2 is 3.2%"),
}
DUPLICATE_RULES = DuplicateRules(
    {
        **{
            column.name: Quantity.ADDITIVE
            for column in (SUPPLIED, SOLD, EXPORTED, columns.METERS, columns.POWER)
        },
        RATE.name: Quantity.INTENSIVE,
    }
)


def _plan_import(table: ParsedTable, snapshot: Snapshot, prompts: ImportPrompts) -> ImportPlan:
    table.require_columns(AREA)
    mapped_names = {mapping.name for mapping in table.mappings}
    if RATE.name not in mapped_names and not {SUPPLIED.name, SOLD.name} <= mapped_names:
        raise table.create_missing_column_error(
            LazyText("loss_rate_pct, or supplied_kwh and sold_kwh")
        )
    plan = ImportPlan(affects_training=True)
    table = apply_multiplier(plan, table, *_select_multiplied_columns(table.frame))
    # Custom features are opt-in: one that is derived from the loss would leak it and hide faults.
    requested_features = {
        normalize_header(header)
        for header, meaning in prompts.options.columns.items()
        if meaning == FEATURE
    }
    names = [column.name for column in columns.COLUMNS if column.name in table.frame]
    has_time = "time" in names
    numeric_names = table.frame.select_dtypes("number").columns
    names += [name for name in numeric_names if name in requested_features]
    plan.unused_columns = list(table.frame.columns.drop(names))
    key_columns = ["transformer_id"]
    if has_time:
        table.require_columns(columns.TIME)
        key_columns.append("time")
    duplicate_hint = LazyText("If they are of different periods, add a time column.")
    frame = table.deduplicate_rows(table.frame[names], key_columns, duplicate_hint, DUPLICATE_RULES)
    frame = _normalize_units(table, frame, prompts)

    partition, plan.superseded_count = create_partition(snapshot, frame)
    plan.partitions.append(partition)
    plan.notes.append(LazyText("Areas: {areas:,}.", areas=frame["transformer_id"].nunique()))
    if has_time:
        plan.notes.append(LazyText("Periods: {periods:,}.", periods=frame["time"].nunique()))
    if missing_count := int(compute_loss_rates(frame).isna().sum()):
        text = LazyText("Rows whose loss is not computable: {rows:,}.", rows=missing_count)
        plan.notes.append(text)
    return plan


def _select_multiplied_columns(frame: pd.DataFrame) -> list[ColumnSpec]:
    """Return the energy columns to which a meter multiplier in `frame` applies.

    It belongs to the master meter, which measures the supply. If the sales are on the scale of the
    unmultiplied supply, it applies to every energy, and the loss rates do not change.
    """
    if SUPPLIED.name not in frame or SOLD.name not in frame:
        return [SUPPLIED]
    multipliers = read_multiplier_factors(frame).prod(axis=1)
    sales_ratios = frame[SOLD.name] / frame[SUPPLIED.name]
    # The ratio is near 1 or near the multiplier, and the square root is their geometric mean.
    is_primary = sales_ratios.abs() ** 2 > multipliers
    is_informative = (multipliers > 1) & (sales_ratios > 0)
    return [SUPPLIED] if is_primary[is_informative].mean() > 0.5 else [SUPPLIED, SOLD, EXPORTED]


def _normalize_units(
    table: ParsedTable, frame: pd.DataFrame, prompts: ImportPrompts
) -> pd.DataFrame:
    """Convert fractions to percentages, and a power factor in percent to a ratio.

    This covers the percentage columns whose true values may be under 1, for which the parser
    cannot detect fractions.
    """
    for column in columns.COLUMNS:
        if not column.allows_small_percentages or column.name not in frame:
            continue
        magnitudes = frame[column.name].abs().replace(0, np.nan)
        may_be_fractions = magnitudes.quantile(0.9) <= MAX_FRACTION
        if column.name in table.percent_sign_columns or not may_be_fractions:
            continue
        if column is RATE:
            are_fractions = _detect_fractional_rates(table, frame, prompts)
        else:
            are_fractions = magnitudes.median() < MIN_PERCENTAGE
        if are_fractions:
            frame = frame.assign(**{column.name: (100 * frame[column.name]).round(10)})
    if POWER_FACTOR.name in frame and frame[POWER_FACTOR.name].median() > 2:
        frame = frame.assign(power_factor=frame[POWER_FACTOR.name] / 100)
    return frame


def _detect_fractional_rates(
    table: ParsedTable, frame: pd.DataFrame, prompts: ImportPrompts
) -> bool:
    """Return whether the loss rates are fractions, judging by the energies or else by asking."""
    raw_rates = frame[RATE.name]
    ratios = compute_loss_rates(frame.drop(columns=RATE.name)) / raw_rates
    ratios = ratios.replace([np.inf, -np.inf], np.nan)
    if ratios.notna().any():
        return bool(ratios.median() > 10)
    is_certain = raw_rates.abs().median() < MIN_PERCENTAGE
    question = InputRequiredError(
        "rates",
        table.prefix_location(LazyText("The loss rates in this file are"), name=RATE.name),
        RATE_UNIT_CHOICES,
        "fraction" if is_certain else "percent",
    )
    return prompts.resolve_question(question, must_answer=not is_certain) == "fraction"


def _export_losses(snapshot: Snapshot, _subject: str | None) -> pd.DataFrame:
    if not snapshot.list_partitions(LOSSES):
        raise create_nothing_stored_error()
    return load_rows(snapshot).dropna(axis="columns", how="all")


def _list_coverage(snapshot: Snapshot) -> list[CoverageEntry]:
    if not snapshot.list_partitions(LOSSES):
        return []
    rows = load_rows(snapshot)
    times = rows["time"].dropna().drop_duplicates().sort_values()
    if (times.dt.day == 1).all():  # a monthly period is dated by its first day
        times = pd.Series(
            [day for start in times for day in pd.date_range(start, periods=start.days_in_month)]
        )
    spans = compute_spans(pd.DataFrame({"series_id": "", "time": times}))[""] if len(times) else []
    label = LazyText("Areas: {areas:,}.", areas=rows["transformer_id"].nunique())
    return [CoverageEntry(label, None, spans)]


LOSSES_FILE = FileType(
    name="losses",
    label=LazyText("Line losses"),
    description=LazyText(
        "One row a transformer area, or one period of it: its loss rate or its energy supplied "
        "and sold, with what is known of its lines and load."
    ),
    columns=(*columns.COLUMNS, *MULTIPLIER_COLUMNS),
    example={
        "transformer_id": ("T001", "T002"),
        "office": ("East", "East"),
        "supplied_kwh": (1416, 204),
        "sold_kwh": (1389, 191),
        "power_factor": (0.95, 0.92),
        "meter_count": (248, 17),
        "line_length_km": (6.7, 0.5),
        "mean_load_rate_pct": (38.7, 11.5),
        "main_section_mm2": (95, 70),
        "supplied_power_kw": (59, 8.5),
    },
    plan_import=_plan_import,
    export=_export_losses,
    list_coverage=_list_coverage,
)
