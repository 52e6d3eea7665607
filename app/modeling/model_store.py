"""The model directory: `<territory id>/<task>/<version>/` holds a card and weights."""

import json
import os
import zlib
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import BadZipFile

from app.core.errors import AppError, NotFoundError
from app.i18n import LazyText
from app.modeling.card import CARD_FORMAT, ModelCard
from app.modeling.diagnostics import ModelDiagnostics
from app.modeling.estimator import EstimatorRegistry, Predictor
from app.modeling.fold_ensemble import FoldEnsemble

CARD_FILE = "card.json"
DIAGNOSTICS_FILE = "study.json"


@dataclass(frozen=True)
class Model:
    card: ModelCard
    predictor: Predictor[Any]
    version: str = ""
    """Empty until the model is saved."""


@dataclass(frozen=True)
class ModelStore:
    """The saved model versions of one territory and task."""

    directory: Path
    estimators: EstimatorRegistry

    def list_versions(self) -> list[str]:
        """Return the version names, newest first."""
        return sorted((path.name for path in self.directory.glob("[!.]*/")), reverse=True)

    def has_version(self, version: str) -> bool:
        """Return whether `list_versions` includes `version`, which may be any text."""
        is_name = version[:1] not in ("", ".") and Path(version).name == version
        return is_name and (self.directory / version).is_dir()

    def find_versions(self, history_digest: str) -> list[str]:
        """Return the versions whose card mentions `history_digest`, without parsing any card."""
        versions = []
        for version in self.list_versions():
            with suppress(OSError):
                if history_digest.encode() in (self.directory / version / CARD_FILE).read_bytes():
                    versions.append(version)
        return versions

    def save(self, model: Model, diagnostics: ModelDiagnostics) -> Model:
        """Write a new version atomically, and return the model with its version name."""
        files = {**model.predictor.save(), DIAGNOSTICS_FILE: diagnostics.model_dump_json().encode()}
        checksums = {name: sha256(content).hexdigest() for name, content in files.items()}
        card = model.card.model_copy(update={"checksums": checksums})
        files[CARD_FILE] = card.model_dump_json(indent=2).encode()
        version = f"{card.trained_at:%Y%m%d-%H%M%S}-{token_hex(3)}"
        self.directory.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".", dir=self.directory) as temporary_directory:
            staging_directory = Path(temporary_directory) / version
            staging_directory.mkdir()
            for name, content in files.items():
                with (staging_directory / name).open("wb") as file:
                    file.write(content)
                    file.flush()
                    os.fsync(file.fileno())
            staging_directory.rename(self.directory / version)
        return Model(card, model.predictor, version)

    def read_card(self, version: str) -> ModelCard:
        path = self.get_path(version) / CARD_FILE
        try:
            card_json = json.loads(path.read_bytes())
            if card_json["format"] > CARD_FORMAT:
                text = LazyText(
                    "Model {version} was made by a newer Galegrid. Upgrade the program to use it.",
                    version=version,
                )
                raise AppError("newer_model", text)
            return ModelCard.model_validate(card_json)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise _create_damaged_error(version, CARD_FILE) from error

    def read_files(self, version: str) -> dict[str, bytes]:
        """Read the files that the card lists, and verify their checksums."""
        paths = {path.name: path for path in self.get_path(version).iterdir() if path.is_file()}
        files = {}
        for name, checksum in self.read_card(version).checksums.items():
            files[name] = paths[name].read_bytes() if name in paths else b""
            if sha256(files[name]).hexdigest() != checksum:
                raise _create_damaged_error(version, name)
        return files

    def load(self, version: str) -> Model:
        card = self.read_card(version)
        files = self.read_files(version)
        estimator_class = self.estimators[card.method]
        predictor: Predictor[Any]
        try:
            if card.fold_count:
                predictor = FoldEnsemble.load(estimator_class, card.fold_count, files)
            else:
                predictor = estimator_class.load(files)
        except (ValueError, LookupError, TypeError, EOFError, BadZipFile, zlib.error) as error:
            raise _create_damaged_error(version, ", ".join(files)) from error
        return Model(card, predictor, version)

    def read_diagnostics(self, version: str) -> ModelDiagnostics:
        try:
            return ModelDiagnostics.model_validate_json(self.read_files(version)[DIAGNOSTICS_FILE])
        except (ValueError, KeyError) as error:
            raise _create_damaged_error(version, DIAGNOSTICS_FILE) from error

    def delete(self, version: str) -> None:
        """Delete a version atomically, by moving it into a temporary directory."""
        with TemporaryDirectory(prefix=".", dir=self.directory) as temporary_directory:
            self.get_path(version).rename(Path(temporary_directory) / version)

    def get_path(self, version: str) -> Path:
        """Return the directory of `version`, or raise NotFoundError."""
        if not self.has_version(version):
            text = LazyText("Model {version} is not in the model directory.", version=version)
            raise NotFoundError("unknown_model", text)
        return self.directory / version


def _create_damaged_error(version: str, file_name: str) -> AppError:
    text = LazyText(
        "Model {version} is damaged: {file} is missing or has changed. "
        "Copy its directory again, or train a new model.",
        version=version,
        file=file_name,
    )
    return AppError("damaged_model", text)
