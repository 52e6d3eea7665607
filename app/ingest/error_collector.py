"""Collection of a file's errors over its batches, in bounded memory."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from app.core.errors import AppError
from app.i18n import LazyText
from app.ingest.errors import (
    MAX_ERROR_COUNT,
    WIDE_LABEL_STRIDE,
    FileValidationError,
    RowValidationError,
    WrongFileTypeError,
)
from app.ingest.prompts import InputRequiredError
from app.ingest.source import LocatedText

MAX_INVALID_VALUES = 2_000_000


class ErrorCollector:
    """Keeps one error for all the rows that have the same fault in the same column."""

    def __init__(self) -> None:
        self._errors: dict[Hashable, list[AppError]] = {}
        self._invalid_count = 0
        self._raised_error: AppError | None = None

    def __bool__(self) -> bool:
        return bool(self._errors)

    @property
    def is_full(self) -> bool:
        """Whether the validation should stop."""
        return len(self._errors) >= MAX_ERROR_COUNT or self._invalid_count > MAX_INVALID_VALUES

    def clear(self) -> None:
        self._errors.clear()
        self._invalid_count = 0

    def extend(self, errors: Iterable[AppError]) -> None:
        for error in errors:
            key: Hashable = error
            if isinstance(error, RowValidationError):
                self._invalid_count += len(error.labels)
                if isinstance(text := error.first_text, LocatedText):
                    key = (error.code, text.column, getattr(text.message, "template", None))
            self._errors.setdefault(key, []).append(error)

    def list_errors(self) -> list[AppError]:
        errors = [_merge_errors(group) for group in list(self._errors.values())]
        if self._invalid_count > MAX_INVALID_VALUES:
            text = LazyText("So many rows are invalid that the check was stopped.")
            errors.append(AppError("too_many_errors", text))
        return errors

    def combine_with(self, error: AppError) -> AppError:
        """Return `error`, which ended the validation, together with the collected errors."""
        errors = self.list_errors()
        if not errors or error is self._raised_error or isinstance(error, WrongFileTypeError):
            return error
        if isinstance(error, FileValidationError):
            return FileValidationError([*error.errors, *errors])
        # A question can wait, and no rows may remain only because the invalid ones were omitted.
        if isinstance(error, InputRequiredError) or error.code == "empty_file":
            return FileValidationError(errors)
        return FileValidationError([error, *errors])

    def raise_errors(self) -> None:
        """Raise `FileValidationError` if there are any errors."""
        if self._errors:
            self._raised_error = FileValidationError(self.list_errors())
            raise self._raised_error


def _merge_errors(errors: Sequence[AppError]) -> AppError:
    if len(errors) == 1:
        return errors[0]
    row_errors = [error for error in errors if isinstance(error, RowValidationError)]
    row_errors.sort(key=lambda error: error.labels[0] % WIDE_LABEL_STRIDE)
    labels = np.concatenate([error.labels for error in row_errors])
    return RowValidationError(row_errors[0].code, row_errors[0].first_text, labels)
