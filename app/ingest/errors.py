"""Validation errors of a file, grouped by error code and column."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from app.core.errors import AppError
from app.i18n import JoinedText, LazyText

WIDE_LABEL_STRIDE = 2**32
"""A wide file's value has the index label `row_number + WIDE_LABEL_STRIDE * (column_index + 1)`."""
MAX_MESSAGE_ROWS = 8
MAX_DETAIL_ROWS = 1000
MAX_ERROR_COUNT = 30


class RowValidationError(AppError):
    """An error that applies to the frame rows with the index `labels`.

    `text` describes the first of them. The row numbers of the others are appended to it.
    """

    def __init__(self, code: str, text: LazyText, labels: NDArray[np.int64]) -> None:
        self.first_text = text
        self.labels = labels
        self.rows = np.unique(labels % WIDE_LABEL_STRIDE)
        other_rows = self.rows[self.rows != labels[0] % WIDE_LABEL_STRIDE]
        if len(other_rows):
            row_list = ", ".join(map(str, other_rows[:MAX_MESSAGE_ROWS]))
            if len(other_rows) > MAX_MESSAGE_ROWS:
                row_list += ", …"
            text = LazyText(
                "{text} More rows like this ({count:,}): {rows}.",
                text=text,
                count=len(other_rows),
                rows=row_list,
            )
        super().__init__(code, text)

    def get_details(self) -> dict[str, object]:
        return {**super().get_details(), "rows": self.rows[:MAX_DETAIL_ROWS].tolist()}


class WrongFileTypeError(AppError):
    """The content is that of the file type named `file_type_name`, not of the requested one."""

    def __init__(self, text: LazyText, file_type_name: str) -> None:
        super().__init__("wrong_kind", text)
        self.file_type_name = file_type_name

    def get_details(self) -> dict[str, object]:
        return {**super().get_details(), "kind": self.file_type_name}


class FileValidationError(AppError):
    """Several errors in one file. It has the code of the first, and one message line per error."""

    def __init__(self, errors: Sequence[AppError]) -> None:
        self.errors = errors[:MAX_ERROR_COUNT]
        lines: list[LazyText | str] = [error.text for error in self.errors]
        if len(errors) > MAX_ERROR_COUNT:
            lines.append("…")
        super().__init__(errors[0].code, JoinedText(lines, "\n"))

    def get_details(self) -> dict[str, object]:
        details = [{**error.get_details(), "message": str(error)} for error in self.errors]
        return {**super().get_details(), "faults": details}
