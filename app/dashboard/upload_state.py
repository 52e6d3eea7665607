"""The upload dialog's state, which the browser keeps in the `upload` store."""

from typing import Literal, Self, TypedDict

from pydantic import Field

from app.core.schema import Schema
from app.ingest.encodings import ENCODING_QUESTION
from app.ingest.prompts import ImportOptions
from app.services.uploads import get_fallback_subject


class ControlId(TypedDict):
    """The pattern-matching id of a control in the import preview."""

    upload_control: Literal["answer", "column", "unit"]
    key: str
    """The question code for an answer, and otherwise the column header."""
    initial_value: str
    """The value at render time. Dash also fires callbacks on render, with this value."""
    column_index: int
    """Keeps ids unique if headers repeat."""


class UploadState(Schema):
    """One selected file. static/web/upload.js sets the fields up to `upload_id`."""

    file_name: str
    size_bytes: int = 0
    displayed_storm: str | None = None
    """The storm that the page displayed when the file was selected."""
    page_file_types: list[str] = Field(default_factory=list)
    """The types of the page's upload buttons, which the detection of a dropped file prefers."""
    fallback_file_type: str | None = None
    """The type of the page's main upload button, for a dropped file that is not recognized."""
    nonce: float | None = None
    """Makes the store change if the same file is selected again."""
    upload_id: str | None = None
    """The id of the staged upload. None if the file is too large, or if its transfer failed."""
    is_staged: bool = False
    """Whether the file is on the Setup page, where it stays if the dialog is canceled."""
    columns: dict[str, str] = Field(default_factory=dict)
    """The user's corrections to the column mapping, by header."""
    answers: dict[str, str] = Field(default_factory=dict)
    """The user's answers, by question code."""

    def apply_control_change(self, control_id: ControlId, value: str) -> Self:
        """Return a copy of the state in which the control `control_id` is set to `value`."""
        change = {control_id["key"]: value}
        if control_id["key"] == ENCODING_QUESTION and control_id["upload_control"] == "answer":
            # The corrections name headers as the previous encoding spelled them.
            return self.model_copy(update={"answers": change, "columns": {}})
        if control_id["upload_control"] == "answer":
            return self.model_copy(update={"answers": self.answers | change})
        # A confirmation applies only to the column mapping for which it was requested.
        answers = {code: answer for code, answer in self.answers.items() if answer != "yes"}
        return self.model_copy(update={"columns": self.columns | change, "answers": answers})

    def to_import_options(self, subject: str | None) -> ImportOptions:
        return ImportOptions(
            subject=subject or None,
            fallback_subject=get_fallback_subject(self.file_name),
            columns=self.columns,
            answers=self.answers,
        )
