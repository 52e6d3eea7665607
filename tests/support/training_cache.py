"""A cache of the training steps for one test run, since many tests train on the same data.

Each step is deterministic, and its key is a digest of the rows that it receives. Any difference
that an estimator could see is therefore a miss, so tests for leakage keep their effect.
"""

import io
import pickle
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from hashlib import sha256
from uuid import uuid4

import pytest

from app.services import training

cache_directory = ContextVar("cache_directory", default=None)
"""The directory that the test processes share. None, as in a new thread, disables the cache."""


def _get_rows(dataset):
    return replace(dataset, progress=None)


KEY_BUILDERS = {
    "_fit_estimator": lambda estimator_class, dataset, *_: (estimator_class, _get_rows(dataset)),
    "_run_cross_validation": lambda task, method, dataset, _: (
        (task.name, method, _get_rows(dataset))
    ),
    "_score_predictions": lambda task, dataset, predictions: (
        (task.name, _get_rows(dataset), predictions)
    ),
    "_sample_shap_values": lambda task, model, dataset: (
        (task.name, model.card.method, list(model.card.columns), _get_rows(dataset))
    ),
}
"""By function of `app.services.training`: the arguments that determine its result."""


def _compute_digest(value):
    buffer = io.BytesIO()
    pickler = pickle.Pickler(buffer)
    pickler.fast = True  # Without the memo, the bytes do not depend on object identity.
    pickler.dump(value)
    return sha256(buffer.getbuffer()).hexdigest()


def _call_cached(directory, function, *arguments):
    key = KEY_BUILDERS[function.__name__](*arguments)
    path = directory / f"{function.__name__}-{_compute_digest(key)}"
    if path.exists():
        return pickle.loads(path.read_bytes())
    result = function(*arguments)
    temporary_path = directory / uuid4().hex
    temporary_path.write_bytes(pickle.dumps(result))
    temporary_path.replace(path)
    return result


def _call_step(function, *arguments):
    if directory := cache_directory.get():
        return _call_cached(directory, function, *arguments)
    return function(*arguments)


@contextmanager
def use_training_cache():
    """Reuse earlier results within the context. A step that is reused reports no progress."""
    with pytest.MonkeyPatch.context() as patch:
        if cache_directory.get():
            for name in KEY_BUILDERS:
                patch.setattr(training, name, partial(_call_step, getattr(training, name)))
        yield
