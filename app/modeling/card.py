"""The model card: a model's method, training data and validation scores."""

from collections.abc import Iterable, Mapping
from hashlib import sha256
from typing import Annotated, Any

import pandas as pd
from pydantic import AwareDatetime, Field

from app.core.schema import Schema
from app.core.types import JsonObject

CARD_FORMAT = 1


def compute_columns_key(columns: Iterable[str]) -> str:
    """Return a short hash that identifies a set of input columns."""
    return sha256("\n".join(sorted(columns)).encode()).hexdigest()[:16]


class FeatureDomain(Schema):
    """The values of one feature in the training data: a numeric range, or categories."""

    minimum: Annotated[float | None, Field(alias="lowest")] = None
    maximum: Annotated[float | None, Field(alias="highest")] = None
    categories: list[str] | None = None

    @classmethod
    def from_values(cls, values: pd.Series[Any]) -> FeatureDomain:
        values = values.dropna()
        if not pd.api.types.is_numeric_dtype(values):
            return cls(categories=sorted(values.unique()))
        return cls(minimum=values.min(), maximum=values.max()) if len(values) else cls()


class ModelDescription(Schema):
    """The fields of a model card that the API and the CLI show."""

    format: int = CARD_FORMAT
    task: str
    method: str
    columns: dict[str, FeatureDomain]
    territory: str
    simulated: bool
    subjects: list[str]
    """The storms or series in the training data."""
    held_out_subject: Annotated[str | None, Field(alias="left_out")]
    """A subject that was excluded from training, so that it can be forecast without leakage."""
    row_count: Annotated[int, Field(alias="rows")]
    author: str
    trained_at: AwareDatetime
    scores: JsonObject | None
    """The task's validation scores, or None if there was too little data for a validation split."""
    fold_count: Annotated[int, Field(alias="folds")] = 0
    """The number of members of a `FoldEnsemble`, or 0 for a single estimator."""


class ModelCard(ModelDescription):
    """The contents of `card.json`."""

    history_digest: str
    """The digest of the training data."""
    calibration: JsonObject
    """The task's parameters for prediction intervals."""
    checksums: dict[str, str] = Field(default_factory=dict)
    """SHA-256 digests by file name."""

    @property
    def columns_key(self) -> str:
        return compute_columns_key(self.columns)

    def find_missing_columns(self, available_columns: Mapping[str, bool]) -> list[str]:
        """Return the model's columns that are absent or of the wrong type.

        `available_columns` maps each column name to whether it is numeric.
        """
        return [
            name
            for name, domain in self.columns.items()
            if available_columns.get(name) != (domain.categories is None)
        ]
