"""Model versions: which one serves a forecast, and activation, pinning and rollback."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache

from filelock import FileLock

from app.core.clock import get_current_time
from app.core.errors import AppError
from app.db import active_models, audit, retention
from app.db.database import DatabaseUnavailableError
from app.db.tables import ActiveModel, Territory
from app.i18n import LazyText
from app.modeling.card import ModelCard, compute_columns_key
from app.modeling.diagnostics import ModelDiagnostics
from app.modeling.model_store import Model, ModelStore
from app.services.context import AppContext
from app.services.model_selection import ModelSelection, ServingModel
from app.services.schemas import ModelVersionRead
from app.services.snapshot import Snapshot
from app.services.task import ForecastTask
from app.services.task_data import TrainingSource

ACTIVATION_LOCK = "activation"
"""Held while the active records are read and then changed."""
MAX_SEARCHED_VERSIONS = 30
"""An older version is reused only for exactly the data that it was trained on."""


@dataclass
class VersionStatus:
    card: ModelCard | None = None
    """None if the card cannot be read."""
    error: AppError | None = None
    """Why the version cannot serve."""


@dataclass(frozen=True)
class ModelRegistry:
    """The versions of one territory and task. The database records which of them are active."""

    context: AppContext
    territory: Territory
    task: ForecastTask

    @property
    def store(self) -> ModelStore:
        return self.context.get_model_store(self.territory, self.task)

    def iter_cards(self, versions: Iterable[str]) -> Iterator[tuple[str, ModelCard]]:
        """Yield each of `versions` that has a readable card."""
        for version in versions:
            with suppress(AppError):
                yield version, self.store.read_card(version)

    def create_lock(self, name: str) -> FileLock:
        """Create a lock on this task's versions, for all processes that share the directory."""
        return FileLock(self.store.directory / f".{name}.lock")

    def load_selection(self) -> ModelSelection:
        records = active_models.list_active_models(
            self.context.db, self.territory.id, self.task.name
        )
        models = []
        for record in records:
            with suppress(AppError):  # Its directory may have been removed.
                models.append(ServingModel(record, self.store.read_card(record.version)))
        return ModelSelection.from_models(models, self.task.estimators.default)

    def get_active_records(self) -> dict[str, ActiveModel]:
        """Return the records of the serving versions: one for each set of input columns."""
        models = self.load_selection().serving_models
        return {model.record.version: model.record for model in models}

    def find_model(self, source: TrainingSource, method: str) -> Model | None:
        """Return a saved model of `method` that is valid for `source`, or None to train one."""
        selection = self.load_selection()
        serving = selection.find_for_source(source)
        if serving and method == selection.method:
            record = serving.record
            is_current = record.pinned or source.is_current(record.history_digest)
            if is_current and not source.has_leakage(serving.card):
                if record.selected_at:  # A damaged user-selected model is an error.
                    return self.store.load(record.version)
                with suppress(AppError):
                    return self.store.load(record.version)
        columns_key = compute_columns_key(source.columns)
        recent_versions = self.store.list_versions()[:MAX_SEARCHED_VERSIONS]
        versions = dict.fromkeys([*recent_versions, *self.store.find_versions(source.digest)])
        for version, card in self.iter_cards(versions):
            is_match = card.method == method and card.columns_key == columns_key
            if is_match and source.is_current(card.history_digest):
                try:
                    model = self.store.load(version)
                except AppError:  # A damaged model is retrained.
                    continue
                self._activate_if_successor(model, source, selection.selected_at)
                return model
        return None

    def add_model(
        self,
        model: Model,
        diagnostics: ModelDiagnostics,
        source: TrainingSource,
        selected_at: datetime | None,
    ) -> Model:
        """Save a new version, and activate it if it succeeds the serving model.

        `selected_at` is the value of `ModelSelection.selected_at` when the training began.
        """
        model = self.store.save(model, diagnostics)
        details = (self.task.name, model.version, model.card.method)
        audit.record_event(self.context.db, "train", self.territory.id, *details)
        self._activate_if_successor(model, source, selected_at)
        return model

    def _activate_if_successor(
        self, model: Model, source: TrainingSource, selected_at: datetime | None
    ) -> None:
        """Activate `model` if it has the active method and the serving model is not pinned.

        Training another method therefore never changes the forecasts that dispatchers see, and an
        activation by a user after `selected_at` takes precedence.
        """
        if source.held_out_subject:
            return
        with self.create_lock(ACTIVATION_LOCK):
            selection = self.load_selection()
            serving = selection.find_for_source(source)
            if (
                model.card.method != selection.method
                or selection.selected_at != selected_at
                or (serving and serving.record.pinned)
            ):
                return
            retained = [
                other
                for other in selection.models
                if other.record.pinned or source.is_current(other.record.history_digest)
            ]
            record = self._create_record(model, model.card.history_digest, selected_at)
            record.previous_version = self._find_previous_version(model, selection, retained)
            self._save_record(record, retained)

    def _create_record(
        self, model: Model, history_digest: str, selected_at: datetime | None, pinned: bool = False
    ) -> ActiveModel:
        return ActiveModel(
            territory_id=self.territory.id,
            task=self.task.name,
            columns_key=model.card.columns_key,
            version=model.version,
            history_digest=history_digest,
            selected_at=selected_at,
            pinned=pinned,
        )

    def _save_record(self, record: ActiveModel, retained: list[ServingModel]) -> None:
        retained_keys = [model.record.columns_key for model in retained]
        active_models.save_active_model(self.context.db, record, retained_keys)

    def _find_previous_version(
        self, model: Model, selection: ModelSelection, retained: list[ServingModel]
    ) -> str | None:
        """Return the version to roll back to, once `model` and `retained` replace `selection`."""
        if serving := selection.find_for_card(model.card):
            record = serving.record
            return record.previous_version if record.version == model.version else record.version
        for replaced in selection.serving_models:
            if replaced not in retained:
                return replaced.record.version
        # A model for a new set of columns rolls back to the method that its own method replaced.
        if selection.latest and (version := selection.latest.record.previous_version):
            with suppress(AppError):
                if self.store.read_card(version).method != model.card.method:
                    return version
        return None

    def get_training_source(self) -> TrainingSource:
        """Return the territory's current training data, with the default options."""
        snapshot = Snapshot.load_current(self.context.db, self.territory)
        return self.task.open_data(snapshot).get_training_source(self.task.options_class())

    def activate(self, version: str, *, pinned: bool = False) -> None:
        """Make the method of `version` the active method, for every set of input columns.

        `version` itself serves until the training data changes, or indefinitely if `pinned`.
        """
        self._activate(version, pinned=pinned)

    def _activate(
        self, version: str, *, pinned: bool = False, replaced_version: str | None = None
    ) -> None:
        with self.create_lock(ACTIVATION_LOCK):
            model = self.store.load(version)
            source = self.get_training_source()
            self._check_compatibility(version, model.card, source)
            selection = self.load_selection()
            retained = [
                other
                for other in selection.models
                if other.card.method == model.card.method
                and other.record.version != replaced_version
            ]
            retention.clear_model_mark(self.context.db, self.territory.id, self.task.name, version)
            record = self._create_record(model, source.digest, get_current_time(), pinned)
            record.previous_version = self._find_previous_version(model, selection, retained)
            self._save_record(record, retained)

    def _check_compatibility(self, version: str, card: ModelCard, source: TrainingSource) -> None:
        if card.task != self.task.name or card.method not in self.task.estimators.names:
            name = f"{card.task}/{card.method}"
            reason = LazyText("its task or method, {name}, does not belong here.", name=name)
        elif (
            card.simulated and not Snapshot.load_current(self.context.db, self.territory).simulated
        ):
            reason = LazyText("it was trained on simulated data.")
        elif missing_columns := card.find_missing_columns(source.available_columns):
            reason = LazyText(
                "this territory lacks its columns {names}.", names=", ".join(missing_columns)
            )
        else:
            return
        text = LazyText(
            "Model {version} cannot be used here: {reason}", version=version, reason=reason
        )
        raise AppError("unfit_model", text)

    def _check_version(
        self, version: str, get_source: Callable[[], TrainingSource]
    ) -> VersionStatus:
        status = VersionStatus()
        try:
            status.card = self.store.read_card(version)
            self.store.read_files(version)
            self._check_compatibility(version, status.card, get_source())
        except DatabaseUnavailableError:
            raise
        except AppError as error:
            status.error = error
        return status

    def check_versions(self, versions: Iterable[str] | None = None) -> dict[str, VersionStatus]:
        """Check the files and compatibility of `versions`, or of every version, newest first."""
        get_source = cache(self.get_training_source)
        if versions is None:
            versions = self.store.list_versions()
        return {version: self._check_version(version, get_source) for version in versions}

    def roll_back(self, version: str) -> str:
        """Activate and return the version that the active `version` replaced."""
        record = self.get_active_records().get(version)
        if not record or not record.previous_version:
            text = LazyText("Model {version} did not replace another.", version=version)
            raise AppError("nothing_to_roll_back", text)
        if not self.store.has_version(record.previous_version):
            text = LazyText(
                "The model that {version} replaced has been deleted. Make another one active.",
                version=version,
            )
            raise AppError("nothing_to_roll_back", text)
        self._activate(record.previous_version, replaced_version=version)
        return record.previous_version

    def delete(self, version: str) -> None:
        """Delete `version`, unless it is active and can serve the territory's current data."""
        self.store.get_path(version)  # Rejects an unknown version before the audit entry.
        with self.create_lock(ACTIVATION_LOCK):
            is_active = version in self.get_active_records()
            if is_active and not self._check_version(version, self.get_training_source).error:
                text = LazyText(
                    "Model {version} is active. Make another one active first.", version=version
                )
                raise AppError("active_model", text)
            active_models.delete_active_model(
                self.context.db, self.territory.id, self.task.name, version
            )
            self.store.delete(version)

    def describe_version(self, version: str) -> ModelVersionRead:
        record = self.get_active_records().get(version)
        return ModelVersionRead(
            **dict(self.store.read_card(version)),
            version=version,
            active=record is not None,
            pinned=record is not None and record.pinned,
            directory=str(self.store.directory / version),
        )
