"""A predictor made of cross-validation fits, which gives out-of-fold predictions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app.core.schema import Schema
from app.core.types import FloatArray
from app.modeling.estimator import Estimator, Predictor, merge_member_files, select_member_files
from app.modeling.explanation import Explanation

FOLD_COLUMN = " fold"
"""Holds each row's member index. The leading space prevents a clash with an imported column."""


@dataclass(frozen=True)
class FoldEnsemble(Predictor):
    """Predicts each row with the member that was trained without the row's fold."""

    members: Sequence[Estimator]

    def _iter_folds(self, features: pd.DataFrame) -> Iterator[tuple[Estimator, NDArray[np.intp]]]:
        for fold, indices in features.groupby(FOLD_COLUMN).indices.items():
            yield self.members[int(str(fold))], np.asarray(indices)

    def predict(self, features: pd.DataFrame) -> FloatArray:
        predictions = np.empty(len(features))
        for member, indices in self._iter_folds(features):
            predictions[indices] = member.predict(features.take(indices))
        return predictions

    def explain(self, features: pd.DataFrame) -> Explanation:
        row_groups = [
            (indices, member.explain(features.take(indices)))
            for member, indices in self._iter_folds(features)
        ]
        return Explanation.from_row_groups(row_groups)

    def get_diagnostics(self) -> Schema | None:
        return self.members[0].get_diagnostics()

    def save(self) -> dict[str, bytes]:
        return merge_member_files([member.save() for member in self.members])

    @classmethod
    def load(
        cls, estimator_class: type[Estimator], fold_count: int, files: Mapping[str, bytes]
    ) -> Self:
        return cls(
            [estimator_class.load(select_member_files(files, fold)) for fold in range(fold_count)]
        )
