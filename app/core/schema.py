"""Base classes for data that is stored as JSON or sent over the API."""

from pydantic import BaseModel, ConfigDict

from app.core.types import JsonObject


class Schema(BaseModel):
    """A model whose JSON keys are its aliases, so that a field can be renamed without a migration.

    Declare an alias as `Annotated[int, Field(alias="rows")]`: the constructor then takes the field
    name, and type checkers agree.
    """

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True, defer_build=True)

    def to_json(self) -> JsonObject:
        """Return the fields under their JSON keys, as JSON types."""
        return self.model_dump(mode="json")


class RequestSchema(Schema):
    """An API request body, in which an unknown key is an error."""

    # With a deferred build, pydantic warns about the alias that FastAPI gives a body parameter.
    model_config = ConfigDict(extra="forbid", defer_build=False)


def is_none(value: object) -> bool:
    """Return whether `value` is None. As `exclude_if`, this omits the key from the JSON."""
    return value is None
