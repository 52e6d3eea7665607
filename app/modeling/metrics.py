"""The display definition of a validation metric."""

from dataclasses import dataclass

from app.core.types import JsonObject
from app.i18n import LazyText


@dataclass(frozen=True)
class Metric:
    name: str
    """The key in a model card's `scores`."""
    label: LazyText | str
    description: LazyText
    format_spec: str
    higher_is_better: bool = False

    def format_score(self, scores: JsonObject) -> str:
        """Format this metric's entry in `scores`, or return a dash if it has none."""
        value = scores.get(self.name)
        return "–" if value is None else format(value, self.format_spec)

    def is_better(self, scores: JsonObject, other_scores: JsonObject) -> bool:
        """Return whether `scores` is better at the displayed precision. False if one is missing."""
        value = scores.get(self.name)
        other_value = other_scores.get(self.name)
        if value is None or other_value is None:
            return False
        if self.format_score(scores) == self.format_score(other_scores):
            return False
        return bool(value > other_value if self.higher_is_better else value < other_value)
