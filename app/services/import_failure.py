"""`ImportFailure`: why a staged file or a feed's file was not imported, as it is stored."""

from typing import Self

from app.core.errors import AppError
from app.core.schema import Schema
from app.i18n import JoinedText, Translations
from app.ingest.prompts import InputRequiredError


class ImportFailure(Schema):
    """An error in a file, or a question about it."""

    code: str
    message: Translations
    choices: dict[str, Translations] | None = None
    """For a question: the label of each answer. Empty if the answer is free text."""

    @classmethod
    def from_error(cls, error: AppError) -> Self:
        choices = None
        if isinstance(error, InputRequiredError):
            choices = {
                answer: JoinedText([label]).get_translations()
                for answer, label in error.choices.items()
            }
        return cls(code=error.code, message=error.text.get_translations(), choices=choices)
