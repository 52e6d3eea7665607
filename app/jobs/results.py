"""The stored form of a job's result or error, which is read in the language of each request."""

from collections.abc import Callable

from app.core.errors import AppError, NotFoundError
from app.core.types import JsonObject
from app.db.tables import Job
from app.i18n import LANGUAGES, get_language, use_language

TRANSLATIONS_KEY = "translations"
"""Holds, by language code, the fields whose value differs from the English one."""
NOT_FOUND_KEY = "not_found"


def serialize_result(build_result: Callable[[], JsonObject]) -> JsonObject:
    """Call `build_result` in each language, and return the English result with its translations."""
    results = {}
    for code in LANGUAGES:
        with use_language(code):
            results[code] = build_result()
    english = results["en"]
    translations = {
        code: {key: value for key, value in result.items() if value != english[key]}
        for code, result in results.items()
        if result != english
    }
    return english | {TRANSLATIONS_KEY: translations} if translations else english


def serialize_error(error: AppError) -> JsonObject:
    result = serialize_result(error.get_details)
    return result | {NOT_FOUND_KEY: True} if isinstance(error, NotFoundError) else result


def read_result(job: Job) -> JsonObject | None:
    """Return the result or error details of `job` in the current language."""
    if job.result is None:
        return None
    result = dict(job.result)
    result.pop(NOT_FOUND_KEY, None)
    translations = result.pop(TRANSLATIONS_KEY, {})
    return {**result, **translations.get(get_language(), {})}


def is_not_found_failure(job: Job) -> bool:
    """Return whether `job` failed with a `NotFoundError`."""
    return job.result is not None and NOT_FOUND_KEY in job.result
