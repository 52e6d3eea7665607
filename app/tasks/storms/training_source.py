"""The training data of a model that is trained on past storms."""

from dataclasses import dataclass

import pandas as pd

from app.core.names import is_same_name
from app.modeling.card import ModelCard
from app.services.task_data import TrainingSource


@dataclass(frozen=True, kw_only=True)
class StormTrainingSource(TrainingSource[pd.DataFrame]):
    forecast_storm: str | None
    """The storm to forecast, if any."""

    def has_leakage(self, card: ModelCard) -> bool:
        storm = self.forecast_storm
        return storm is not None and any(is_same_name(storm, name) for name in card.subjects)
