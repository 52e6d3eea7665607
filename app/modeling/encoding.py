"""Encoding of numeric and categorical features as a float32 matrix."""

from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from app.core.schema import Schema
from app.core.types import Float32Array

MAX_CATEGORY_COUNT = 30


def is_feature(values: pd.Series[float] | pd.Series[str]) -> bool:
    """Return whether a column is numeric or has few categories, unlike an identifier."""
    if pd.api.types.is_numeric_dtype(values):
        return True
    return values.nunique() <= min(MAX_CATEGORY_COUNT, len(values) // 2)


class FeatureEncoder(Schema):
    """Passes numeric columns through, and one-hot encodes categorical columns."""

    numeric_columns: Annotated[list[str], Field(alias="numbers")]
    """The names of the numeric columns."""
    categories: dict[str, list[str]]
    """The sorted categories of each categorical column."""

    @classmethod
    def fit(cls, features: pd.DataFrame) -> FeatureEncoder:
        numeric_columns = list(features.select_dtypes("number").columns)
        categorical = features.drop(columns=numeric_columns)
        categories = {
            str(name): sorted(categorical[name].dropna().unique()) for name in categorical
        }
        return cls(numeric_columns=numeric_columns, categories=categories)

    @property
    def sources(self) -> list[str]:
        """The name of the input feature of each matrix column."""
        one_hot_sources = [name for name, categories in self.categories.items() for _ in categories]
        return self.numeric_columns + one_hot_sources

    def transform(self, features: pd.DataFrame) -> Float32Array:
        """Return a matrix of shape (rows, len(sources)). An unknown category encodes as zeros."""
        columns = [features[name] for name in self.numeric_columns]
        for name, categories in self.categories.items():
            columns.extend(features[name] == category for category in categories)
        matrix = np.empty((len(features), len(columns)), dtype=np.float32, order="F")
        for index, values in enumerate(columns):
            matrix[:, index] = values
        return matrix
