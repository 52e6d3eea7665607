"""The questions about a file's times, and the validation of their answers.

A question that the file settles is recorded with its answer, so that the preview can change it.
"""

import re
from collections.abc import Callable, Sequence

from app.core.errors import AppError
from app.i18n import LazyText
from app.ingest.periods import PERIOD_STEPS
from app.ingest.prompts import ImportPrompts, InputRequiredError
from app.ingest.source import truncate_text
from app.ingest.time_text import DAY_SECONDS
from app.ingest.times import TimeLabel
from app.ingest.units import DATE_ORDER
from app.ingest.zones import UTC, format_offset, get_standard_offset, parse_zone

type Locator = Callable[[LazyText], LazyText]
"""Prefixes a text with the file and the column."""

STEP_ANSWER = re.compile(r"(\d{1,4})\s*(min|m|h|d|)")
UNIT_SECONDS = {"min": 60, "m": 60, "": 60, "h": 3600, "d": DAY_SECONDS}
LABEL_CHOICES = {
    "start": LazyText("The start of its interval"),
    "end": LazyText("The end of its interval"),
}
OFFSET_ZONES = tuple(format_offset(60 * hours) for hours in range(-12, 15))


def resolve_date_order(
    prompts: ImportPrompts, locate: Locator, example: str, orders: Sequence[str]
) -> str:
    text = locate(LazyText("In “{value}”, what comes first?", value=truncate_text(example)))
    choices = {unit.name: unit.label for unit in DATE_ORDER if unit.name in orders}
    return prompts.resolve_question(InputRequiredError("dates", text, choices, None))


def resolve_label(prompts: ImportPrompts, inferred_label: TimeLabel) -> TimeLabel:
    text = LazyText("Each time marks")
    question = InputRequiredError("time_label", text, LABEL_CHOICES, inferred_label)
    return "end" if prompts.resolve_question(question, must_answer=False) == "end" else "start"


def request_label(prompts: ImportPrompts, locate: Locator, default_label: TimeLabel) -> TimeLabel:
    text = LazyText(
        "The last file of this series marked the end of each interval. "
        "What do these times mark (--time-label)?"
    )
    question = InputRequiredError("time_label", locate(text), LABEL_CHOICES, default_label)
    return "end" if prompts.resolve_question(question) == "end" else "start"


def _build_zone_question(
    text: LazyText, zones: Sequence[str], default_answer: str | None
) -> InputRequiredError:
    choices = {zone: zone for zone in (*zones, UTC, *OFFSET_ZONES)}
    return InputRequiredError("timezone", text, choices, default_answer)


def resolve_zone(
    prompts: ImportPrompts,
    locate: Locator,
    home_zone: str,
    stated_zones: Sequence[str],
    unknown_word: str | None,
) -> tuple[str, bool]:
    """Return the zone of a column, and whether it is the user's answer.

    The user must answer if there are several `stated_zones`, or a zone is an `unknown_word`.
    """
    is_certain = len(stated_zones) < 2 and not unknown_word
    answer = prompts.options.answers.get("timezone")
    if not answer and not (stated_zones and is_certain):
        answer = prompts.time_answers.get("timezone")
    answered_zone = parse_zone(answer, home_zone) if answer else None
    if answer and not answered_zone:
        text = LazyText(
            "“{zone}” is not a time zone (--timezone). Write it as UTC, UTC+10 or Asia/Tokyo.",
            zone=truncate_text(answer),
        )
        raise AppError("bad_answer", text)
    if answered_zone:
        prompts.time_answers["timezone"] = answered_zone
    zones = [*filter(None, [answered_zone]), *stated_zones, home_zone]
    if is_certain:
        text = LazyText("The file's time zone")
    elif unknown_word:
        text = LazyText(
            "“{word}” is not a known time zone. Which zone are these times in (--timezone)?",
            word=truncate_text(unknown_word),
        )
    else:
        text = LazyText(
            "The stated zone may mean {fixed} all year, or {regional} with daylight saving time. "
            "Which zone are these times in (--timezone)?",
            fixed=stated_zones[0],
            regional=stated_zones[1],
        )
    default_answer = None if unknown_word else zones[0]
    question = _build_zone_question(text if is_certain else locate(text), zones, default_answer)
    zone = prompts.record_answer(question, zones[0] if is_certain or answered_zone else None)
    return zone, answered_zone is not None


def confirm_skipped_time(prompts: ImportPrompts, location: Locator, value: str, zone: str) -> None:
    """Ask for the zone of a file that has the time `value`, which the clocks of `zone` skip."""
    text = LazyText(
        "“{value}” does not exist in {zone}, where the clocks went forward. If the file ignores "
        "daylight saving time, give its offset as its time zone, such as {offset} (--timezone "
        "{offset}).",
        value=truncate_text(value),
        zone=zone,
        offset=get_standard_offset(zone),
    )
    question = _build_zone_question(location(text), [get_standard_offset(zone), zone], zone)
    prompts.record_answer(question, None)


def format_step(step: int) -> str:
    return f"{step / 60:g}min"


def _parse_step(answer: str) -> int:
    match = STEP_ANSWER.fullmatch(answer.strip().lower())
    step = int(match[1]) * UNIT_SECONDS[match[2]] if match else 0
    if not step or DAY_SECONDS % step:
        text = LazyText(
            "“{step}” does not divide a day. Write the interval (--step) as 15min, 30min or 1h.",
            step=truncate_text(answer),
        )
        raise AppError("bad_answer", text)
    return step


def get_saved_step(prompts: ImportPrompts) -> int | None:
    answer = prompts.time_answers.get("step")
    return _parse_step(answer) if answer else None


def build_step_question(text: LazyText, step: int | None) -> InputRequiredError:
    steps = sorted({*PERIOD_STEPS, step or PERIOD_STEPS[0]})
    choices = {
        format_step(item): LazyText("{minutes:g} minutes", minutes=item / 60) for item in steps
    }
    return InputRequiredError("step", text, choices, None)


def resolve_step(prompts: ImportPrompts, locate: Locator, inferred_step: int | None) -> int:
    """Return the step in seconds. The user must answer if there is no `inferred_step`."""
    step = inferred_step
    if answer := prompts.options.answers.get("step"):
        step = _parse_step(answer)
        prompts.time_answers["step"] = format_step(step)
    text = LazyText("The length of each interval")
    if not inferred_step:
        text = locate(LazyText("How long is each period or interval (--step)?"))
    prompts.record_answer(build_step_question(text, step), format_step(step) if step else None)
    return step or 0
