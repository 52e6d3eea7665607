"""A model's validation scores, compared with those of other methods."""

from dataclasses import dataclass

from app.core.types import JsonObject
from app.i18n import JoinedText, LazyText
from app.modeling.card import ModelCard
from app.modeling.metrics import Metric
from app.services.model_registry import ModelRegistry
from app.services.task import ForecastTask


def collect_saved_scores(registry: ModelRegistry, card: ModelCard) -> dict[str, JsonObject]:
    """Return each method's newest scores on the training data and columns of `card`."""
    scores: dict[str, JsonObject] = {}
    for _, other_card in registry.iter_cards(registry.store.find_versions(card.history_digest)):
        is_comparable = (
            other_card.history_digest == card.history_digest
            and other_card.columns_key == card.columns_key
            and other_card.method in registry.task.estimators.names
        )
        if is_comparable and other_card.scores:
            scores.setdefault(other_card.method, other_card.scores)
    return scores


@dataclass(frozen=True)
class ModelComparison:
    task: ForecastTask
    method: str
    """The method of the model that is being compared."""
    scores: dict[str, JsonObject]
    """By method, best first. Empty if there was too little data for validation."""

    @classmethod
    def from_version(cls, registry: ModelRegistry, version: str) -> ModelComparison:
        """Collect the version's comparison scores and those of versions trained on the same data.

        Among versions of one method, `version` takes precedence, and then the newest.
        """
        task = registry.task
        card = registry.store.read_card(version)
        scores = dict(registry.store.read_diagnostics(version).comparison_scores)
        scores |= collect_saved_scores(registry, card)
        if card.scores and card.method in task.estimators.names:
            scores[card.method] = card.scores
        metric_name = task.metrics[0].name
        ranked_scores = dict(sorted(scores.items(), key=lambda item: item[1][metric_name]))
        return cls(task, card.method, ranked_scores)

    def find_best_baseline(self, metric: Metric) -> str | None:
        """Return the baseline with the best value of `metric`, other than the model's method."""
        values = {
            method: scores[metric.name]
            for method, scores in self.scores.items()
            if method != self.method
            and method in self.task.baselines
            and scores.get(metric.name) is not None
        }
        select_best = max if metric.higher_is_better else min
        return select_best(values, key=values.__getitem__, default=None)

    @property
    def beats_baselines(self) -> bool | None:
        """Whether it beats every baseline on the ranking metric. None if none was scored."""
        metric = self.task.metrics[0]
        baseline = self.find_best_baseline(metric)
        if baseline is None:
            return None
        return metric.is_better(self.scores[self.method], self.scores[baseline])

    @property
    def worse_metrics(self) -> list[Metric]:
        """The metrics on which a baseline is better than the model."""
        return [
            metric
            for metric in self.task.metrics
            if (baseline := self.find_best_baseline(metric))
            and metric.is_better(self.scores[baseline], self.scores[self.method])
        ]

    def _describe_scores(self, metric: Metric) -> LazyText:
        baseline = self.find_best_baseline(metric)
        assert baseline is not None
        return LazyText(
            "{metric} is {score}, against {baseline_score} for the best of them ({baseline})",
            metric=metric.label,
            score=metric.format_score(self.scores[self.method]),
            baseline_score=metric.format_score(self.scores[baseline]),
            baseline=self.task.estimators[baseline].label,
        )

    @property
    def verdict(self) -> LazyText:
        """A comparison with the baselines. It claims a win only if no metric contradicts that."""
        if self.method not in self.scores:
            return LazyText(
                "There is too little history to hold any out, so this model is untested."
            )
        if self.beats_baselines is None:
            return LazyText("No other baseline was scored on this data.")
        scores = self._describe_scores(self.task.metrics[0])
        if not self.beats_baselines:
            return LazyText(
                "This model does not beat the plain baselines: {scores}.", scores=scores
            )
        if self.worse_metrics:
            return LazyText(
                "The result against the plain baselines is mixed. "
                "Better: {scores}. Worse: {worse_scores}.",
                scores=scores,
                worse_scores=JoinedText(map(self._describe_scores, self.worse_metrics), "; "),
            )
        return LazyText("This model beats the plain baselines: {scores}.", scores=scores)
