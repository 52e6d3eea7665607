"""Planning a parsed file, one group of rows at a time, and collecting all of its errors."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from app.core.errors import AppError
from app.i18n import LazyText
from app.ingest.error_collector import ErrorCollector
from app.ingest.errors import (
    WIDE_LABEL_STRIDE,
    FileValidationError,
    RowValidationError,
)
from app.ingest.parsed_table import ParsedTable
from app.ingest.prompts import ImportPrompts
from app.ingest.source import prefix_location
from app.services.coordinates import convert_coordinates
from app.services.file_type import FileType, ImportPlan
from app.services.snapshot import SIMULATED, Snapshot

type PlanConsumer = Callable[[ImportPlan, bool], None]
"""Receives the plan of each valid group, and whether its data is simulated."""


@dataclass
class ImportPlanner:
    file_type: FileType
    snapshot: Snapshot
    errors: ErrorCollector
    """Those of parsing, to which those of planning are added."""
    row_counts: Counter[str] = field(default_factory=Counter)
    """The sum of the groups' `row_counts`."""
    plan: ImportPlan | None = None
    """The merged plan so far, which a preview can draw although a check has failed."""
    positions: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The `lon` and `lat` of the file's rows, if it has them."""

    def plan_groups(self, groups: Iterable[ParsedTable], consume: PlanConsumer) -> ImportPlan:
        """Return the file's plan, or raise one FileValidationError that lists all errors."""
        for table in groups:
            if plan := self._plan_valid_rows(table):
                self.row_counts.update(table.row_counts)
                consume(plan, SIMULATED in table.frame or self.snapshot.simulated)
                self.plan = self.plan.merge(plan) if self.plan else plan
            if self.errors.is_full:
                break
        self.errors.raise_errors()
        assert self.plan, "a file without errors has a row"
        self.file_type.check_plan(self.plan, table, self.snapshot)
        return self.plan

    def _plan_valid_rows(self, table: ParsedTable) -> ImportPlan | None:
        """Return the plan of `table`, or None if the file has errors.

        A validation stops at its first error, so it is repeated without the invalid rows.
        """
        is_in_file_order = False
        while len(table.frame) and not self.errors.is_full:
            if self.errors:  # The file will be rejected, so questions take their default answers.
                options = table.prompts.options.model_copy(update={"yes": True})
                table = replace(table, prompts=ImportPrompts(options))
            try:
                plan = self._plan_table(table)
            except (RowValidationError, FileValidationError) as error:
                if is_in_file_order or not self.file_type.is_planned_by_series:
                    table = self._drop_invalid_rows(table, error)
                else:  # An error describes the first of its rows.
                    table = _sort_by_row_number(table)
                    is_in_file_order = True
                continue
            except AppError as error:
                # Any error but a missing column may be a consequence of removing the invalid rows.
                if not self.errors or error.code == "missing_column":
                    raise
            except LookupError, ValueError:
                if not self.errors:  # Otherwise too few rows may remain for the validation.
                    raise
            return None if self.errors else plan
        return None

    def _drop_invalid_rows(self, table: ParsedTable, error: AppError) -> ParsedTable:
        errors = error.errors if isinstance(error, FileValidationError) else [error]
        self.errors.extend(errors)
        labels = [item.labels for item in errors if isinstance(item, RowValidationError)]
        return replace(table, frame=table.frame[~table.frame.index.isin(np.concatenate(labels))])

    def _plan_table(self, table: ParsedTable) -> ImportPlan:
        """Plan the import, and reject a mix of simulated and real data in one territory."""
        is_simulated = SIMULATED in table.frame
        if is_simulated and self.snapshot.partitions and not self.snapshot.simulated:
            text = LazyText(
                "This file is simulated, and the territory is real. Use another territory."
            )
            raise AppError("simulated_into_real", prefix_location(table.file_name, text))
        table = replace(table, frame=table.frame.drop(columns=SIMULATED, errors="ignore"))
        table, crs_notes = convert_coordinates(table.detach_labels())
        if self.positions.empty:
            self.positions = table.frame.filter(["lon", "lat"])
        plan = self.file_type.plan_import(table, self.snapshot, table.prompts)
        plan.notes += crs_notes
        if not is_simulated and self.snapshot.simulated and plan.affects_training:
            text = LazyText(
                "This territory is simulated. Create a new territory for your own data."
            )
            raise AppError("real_into_simulated", prefix_location(table.file_name, text))
        return plan


def _sort_by_row_number(table: ParsedTable) -> ParsedTable:
    labels = table.frame.index.to_numpy()
    return replace(table, frame=table.frame.take(np.lexsort([labels, labels % WIDE_LABEL_STRIDE])))
