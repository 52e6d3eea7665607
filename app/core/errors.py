"""Errors that are reported to the user."""

from app.i18n import LazyText


class AppError(Exception):
    """An expected error, with a stable `code` and a translatable message that gives the remedy."""

    def __init__(self, code: str, text: LazyText) -> None:
        super().__init__(code)
        self.code = code
        self.text = text

    def __str__(self) -> str:
        return str(self.text)

    def get_details(self) -> dict[str, object]:
        """Return the machine-readable fields of the API's error body."""
        return {"code": self.code}


class NotFoundError(AppError):
    """The requested resource does not exist, or is outside the current scope."""
