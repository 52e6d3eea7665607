"""Selects storms, and one agency's values for them, from a file that has several."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from app.core.names import join_names, normalize_name
from app.cyclone.agencies import Cyclone
from app.i18n import LazyText
from app.ingest.prompts import ImportPrompts, InputRequiredError
from app.ingest.source import prefix_location, truncate_text
from app.tasks.storms.importers.track_columns import AGENCY, AGENCY_NUMBERS, OTHER_NAME

MAX_LISTED_STORMS = 8
STORM_QUESTION = "storm"
MATCHING_STORMS = "matching"
"""The answer that selects every storm for which the territory has outage records."""


def select_cyclones[T: Cyclone](
    file_name: str,
    cyclones: list[T],
    prompts: ImportPrompts,
    find_matches: Callable[[], dict[int, str]] | None = None,
) -> list[T]:
    """Return the cyclone that the import's subject identifies, or prompt for one.

    With no subject, the default answer is the cyclones of `find_matches`, which returns their storm
    names by index.
    """
    matches = []
    subject = prompts.options.subject
    if subject:
        requested_names = {normalize_name(subject), subject.zfill(4)}
        matches = [cyclone for cyclone in cyclones if _get_aliases(cyclone) & requested_names]
    cyclones = matches or cyclones
    if len(cyclones) == 1:
        return cyclones
    cyclones_by_label = {_format_label(cyclone): cyclone for cyclone in reversed(cyclones)}
    text = LazyText("Which storm?")
    if subject and not matches:
        text = LazyText(
            "“{name}” is not in this file, which has: {names}. Which storm?",
            name=truncate_text(subject),
            names=join_names(list(cyclones_by_label), MAX_LISTED_STORMS),
        )
    choices: dict[str, LazyText | str] = {label: label for label in cyclones_by_label}
    names = find_matches() if find_matches and not subject else {}
    if names:
        label = LazyText("All that match this territory's outage records")
        choices = {MATCHING_STORMS: label} | choices
    elif find_matches and not subject:
        text = LazyText(
            "Which storm? To take all that match your outage records, import those records first."
        )
    question = InputRequiredError(
        STORM_QUESTION,
        prefix_location(file_name, text),
        choices,
        MATCHING_STORMS if names else None,
    )
    answer = prompts.resolve_question(question, must_answer=not names)
    if answer == MATCHING_STORMS:
        return [replace(cyclones[index], name=name) for index, name in names.items()]
    return [cyclones_by_label[answer]]


def has_matching_storms(prompts: ImportPrompts) -> bool:
    """Return whether `select_cyclones` has selected the storms that match the outage records."""
    _, answer = prompts.questions.get(STORM_QUESTION, (None, None))
    return answer == MATCHING_STORMS


def select_agency(agencies: Sequence[str], prompts: ImportPrompts) -> str:
    """Return the answer to the optional question `agency`, which defaults to the first."""
    return prompts.choose(AGENCY.name, AGENCY.label, {agency: agency for agency in agencies})


def get_identifiers(cyclone: Cyclone) -> dict[str, str]:
    """Return the values that identify `cyclone` in each of its rows, by column name."""
    identifiers = {
        "storm": cyclone.name,
        AGENCY_NUMBERS.name: " ".join(cyclone.numbers),
    }
    if cyclone.other_name:
        identifiers[OTHER_NAME.name] = cyclone.other_name
    return identifiers


def _format_label(cyclone: Cyclone) -> str:
    return " ".join(dict.fromkeys([cyclone.numbers[0], cyclone.name]))


def _get_aliases(cyclone: Cyclone) -> set[str]:
    first_fix = next(iter(cyclone.fixes.values()), {})
    year = str(first_fix.get("time"))[:4]
    names = [cyclone.name, cyclone.other_name or cyclone.name]
    dated_names = [f"{name} {year}" for name in names]
    return set(
        map(normalize_name, [*names, *dated_names, _format_label(cyclone), *cyclone.numbers])
    )
