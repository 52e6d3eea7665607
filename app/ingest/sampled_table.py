"""The values that were sampled from a binary file, as a table for a file type's importer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from app.i18n import LazyText
from app.ingest.columns import ColumnMapping, ColumnSpec
from app.ingest.parsed_table import ParsedTable
from app.ingest.prompts import ImportPrompts


@dataclass(frozen=True)
class SampledTable(ParsedTable):
    """A table whose rows are not rows of its file, so that a message cites no row number."""

    @classmethod
    def from_frame(
        cls,
        file_name: str,
        frame: pd.DataFrame,
        columns: Sequence[ColumnSpec],
        prompts: ImportPrompts,
        headers: Mapping[str, str],
        notes: Sequence[LazyText] = (),
    ) -> Self:
        """Wrap `frame`, which has the names and canonical units of `columns`.

        `headers` maps each column that the preview lists to what the file calls its source.
        """
        specs = {column.name: column for column in columns}
        mappings = [
            ColumnMapping(
                header,
                name,
                specs[name],
                next(iter(specs[name].units), None),
                has_explicit_unit=True,
            )
            for name, header in headers.items()
        ]
        frame = frame.set_axis(pd.RangeIndex(1, len(frame) + 1))
        return cls(file_name, 0, mappings, frame, prompts, notes=notes, columns=columns)

    def prefix_location(self, text: LazyText, row: Any = None, name: str | None = None) -> LazyText:
        return super().prefix_location(text, None, name)
