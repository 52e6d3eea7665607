"""The data for the Models page. It is computed at training time and saved with the weights."""

from typing import Annotated, Any

import pandas as pd
from pydantic import Field

from app.core.schema import Schema
from app.core.types import JsonObject
from app.modeling.explanation import Explanation

type ColumnTable = dict[str, list[Any]]
"""A small table as lists by column name, with None for missing values."""


def to_columns(frame: pd.DataFrame) -> ColumnTable:
    """Convert `frame` to JSON types: times become strings, and floats are rounded to 6 decimals."""
    frame = frame.astype(dict.fromkeys(frame.select_dtypes("datetime"), "str"))
    objects = frame.round(6).astype(object).where(frame.notna(), None)
    return {str(name): values for name, values in objects.to_dict("list").items()}


def to_records(frame: pd.DataFrame) -> list[JsonObject]:
    """Convert `frame` to one JSON object per row, with the conversions of `to_columns`."""
    columns = to_columns(frame)
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


class ShapSample(Schema):
    """SHAP values of sampled rows. A row's baseline plus its contributions is its prediction."""

    rows: list[str]
    """The label of each row."""
    values: ColumnTable
    """The feature values."""
    contributions: dict[str, list[float]]
    baseline: list[float]

    @classmethod
    def from_explanation(
        cls, row_labels: list[str], values: pd.DataFrame, explanation: Explanation
    ) -> ShapSample:
        return cls(
            rows=row_labels,
            values=to_columns(values),
            contributions=to_columns(explanation.contributions),
            baseline=explanation.baselines.round(6).tolist(),
        )

    @property
    def ranking(self) -> dict[str, float]:
        """The nonzero mean absolute contributions by feature, in descending order."""
        means = pd.DataFrame(self.contributions).abs().mean().sort_values(ascending=False)
        return {str(name): mean for name, mean in means.items() if mean}


class ModelDiagnostics(Schema):
    """The contents of `study.json`."""

    comparison_scores: Annotated[dict[str, JsonObject], Field(alias="rivals")]
    """The scores of other methods on the same validation data, by method name."""
    points: ColumnTable
    """Validation points, with the columns `forecast`, `actual`, `subject` and `label`."""
    shap: ShapSample
    estimator_diagnostics: Annotated[JsonObject, Field(alias="workings")]
    """The result of `Predictor.get_diagnostics`, or an empty object."""
