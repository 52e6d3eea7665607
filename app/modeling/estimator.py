"""The estimator interface, its training data, and the lookup of estimators by method name."""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.core.errors import NotFoundError
from app.core.schema import Schema
from app.core.types import FloatArray
from app.i18n import LazyText
from app.modeling.explanation import Explanation


class FeatureSource(Protocol):
    """Rows whose features are computed on demand, as an alternative to a DataFrame."""

    def __len__(self) -> int: ...

    def take(self, indices: NDArray[np.intp]) -> Self:
        """Return the rows at the positions `indices`."""

    def to_frame(self, columns: Sequence[str]) -> pd.DataFrame:
        """Compute the features named in `columns` for every row."""


def to_feature_frame(
    features: pd.DataFrame | FeatureSource, columns: Sequence[str]
) -> pd.DataFrame:
    """Return the values of the features named in `columns`."""
    if isinstance(features, pd.DataFrame):
        return features.filter(list(columns))
    return features.to_frame(columns)


@dataclass(frozen=True)
class Dataset[Features = pd.DataFrame]:
    """Rows for training, validation or prediction."""

    features: Features
    """A DataFrame or a `FeatureSource`."""
    target: FloatArray
    """NaN where the outcome is unknown."""
    rows: pd.DataFrame
    """Row metadata for scoring. The column `subject` is the storm or series."""
    progress: Callable[[float], None] = lambda _fraction: None
    """A slow estimator calls this with the fraction done. It raises if the job is cancelled."""

    def __getitem__(self, selection: NDArray[np.bool_] | NDArray[np.intp]) -> Dataset[Features]:
        indices = np.arange(len(self.target))[selection]
        features: Any = self.features
        return Dataset(features.take(indices), self.target[indices], self.rows.take(indices))


class Predictor[Features = pd.DataFrame](ABC):
    """A fitted model. Its weights are plain data: loading them never executes code."""

    @abstractmethod
    def predict(self, features: Features) -> FloatArray: ...

    @abstractmethod
    def explain(self, features: Features) -> Explanation:
        """Return SHAP values that add up to `predict(features)`."""

    def get_diagnostics(self) -> Schema | None:
        """Return method-specific data for the Models page. Called only directly after `fit`."""
        return None

    @abstractmethod
    def save(self) -> dict[str, bytes]:
        """Serialize the weights, and return the contents by file name."""


class Estimator[Features = pd.DataFrame](Predictor[Features]):
    """A forecasting method. `fit` and `load` return a fitted instance."""

    label: ClassVar[LazyText]
    comparison_methods: ClassVar[tuple[str, ...]] = ()
    """The methods that are scored with it, in addition to the task's baselines."""
    baseline_label: ClassVar[LazyText | None] = None
    """The name of the SHAP baseline in an explanation, if the page's default does not fit."""

    @classmethod
    @abstractmethod
    def fit(cls, dataset: Dataset[Features]) -> Self: ...

    @classmethod
    @abstractmethod
    def load(cls, files: Mapping[str, bytes]) -> Self:
        """Deserialize the result of `save`."""


def merge_member_files(members: Sequence[Mapping[str, bytes]]) -> dict[str, bytes]:
    """Merge the files of an ensemble's members, prefixing each name with the member's index."""
    return {
        f"{index}-{name}": content
        for index, files in enumerate(members)
        for name, content in files.items()
    }


def select_member_files(files: Mapping[str, bytes], index: int) -> dict[str, bytes]:
    """Return the files of member `index` from the result of `merge_member_files`."""
    prefix = f"{index}-"
    return {
        name.removeprefix(prefix): content
        for name, content in files.items()
        if name.startswith(prefix)
    }


@dataclass(frozen=True)
class EstimatorRegistry:
    """A task's estimator classes by method name. Each class is imported on first use."""

    import_paths: Mapping[str, str]
    """Maps the `--method` value, which model cards and runs store, to `module:Class`."""
    default: str = "galegrid"

    @property
    def names(self) -> list[str]:
        """The method names: the default, then `paper`, then the others alphabetically."""
        return sorted(
            self.import_paths, key=lambda name: (name != self.default, name != "paper", name)
        )

    def __getitem__(self, name: str) -> type[Estimator[Any]]:
        if name not in self.import_paths:
            text = LazyText(
                "There is no method “{name}”. Use one of: {names}.",
                name=name,
                names=", ".join(self.names),
            )
            raise NotFoundError("unknown_method", text)
        estimator_class: type[Estimator[Any]] = pkgutil.resolve_name(self.import_paths[name])
        return estimator_class
