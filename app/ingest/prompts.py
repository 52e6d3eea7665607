"""The user's options for an import, and the questions that an ambiguous file raises."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field
from typing import Annotated

from pydantic import AfterValidator, BaseModel

from app.core.errors import AppError
from app.core.parameters import ImportParameters
from app.i18n import LazyText
from app.ingest.columns import parse_corrections
from app.ingest.source import remove_nul

YES = "yes"
TIME_QUESTIONS = ("time_label", "timezone", "step")
"""Questions whose saved answers apply only if the next file does not state its own."""

type StorableText = Annotated[str, AfterValidator(remove_nul)]


class InputRequiredError(AppError):
    """A question that the user must answer before the import can proceed.

    `choices` maps each valid answer to its label, and is empty if the answer is free text.
    `default_answer` is the answer that interprets the file literally, or None if there is none.
    """

    def __init__(
        self,
        code: str,
        text: LazyText,
        choices: Mapping[str, LazyText | str],
        default_answer: str | None,
    ) -> None:
        super().__init__(code, text)
        self.choices = choices
        self.default_answer = default_answer

    def get_details(self) -> dict[str, object]:
        return {**super().get_details(), "choices": list(self.choices)}


class ImportOptions(BaseModel):
    """The options of one import. The field names are stored in job arguments."""

    subject: StorableText | None = None
    """The storm or series that the file describes."""
    columns: dict[StorableText, StorableText] = {}
    """Column corrections, by header."""
    answers: dict[StorableText, StorableText] = {}
    """Answers, by question code."""
    yes: bool = False
    """Whether to accept the default answer of every question that has one."""
    fallback_subject: StorableText | None = None
    """The subject to use if neither the file nor `subject` specifies one."""

    @classmethod
    def from_parameters(cls, parameters: ImportParameters) -> ImportOptions:
        """Convert CLI or API parameters. Most of them answer the question of the same name."""
        answers = asdict(parameters)
        for name in ("storm", "series", "column", "provisional", "yes"):
            del answers[name]
        if parameters.provisional:
            answers["counts"] = "provisional"
        return cls(
            subject=parameters.subject,
            columns=parse_corrections(parameters.column or []),
            answers={code: str(answer) for code, answer in answers.items() if answer},
            yes=parameters.yes,
        )


@dataclass
class ImportPrompts:
    """Resolves the questions that one file raises from `options`, and records them."""

    options: ImportOptions
    questions: dict[str, tuple[InputRequiredError, str | None]] = field(default_factory=dict)
    """`(question, answer)` by question code. The answer is None while it is pending."""
    time_answers: dict[str, str] = field(default_factory=dict)
    """The answers to `TIME_QUESTIONS` that the next file with the same headers inherits."""

    def restore_answers(self, saved_answers: Mapping[str, str]) -> None:
        """Reuse the `saved_answers` of an earlier import. Those in `options` take precedence."""
        answers = dict(saved_answers)
        self.time_answers = {code: answers.pop(code) for code in TIME_QUESTIONS if code in answers}
        self.options.answers = answers | self.options.answers

    def export_answers(self, codes: Collection[str]) -> dict[str, str]:
        """Return `time_answers` and the user's answers to `codes`, for `restore_answers`."""
        answers = self.options.answers
        return self.time_answers | {code: answers[code] for code in codes if code in answers}

    def resolve_question(self, question: InputRequiredError, *, must_answer: bool = True) -> str:
        """Return the answer to `question`, or raise `question` if there is none.

        The default answer applies if `options.yes` is set or `must_answer` is false.
        """
        answer = self.options.answers.get(question.code)
        if answer is not None:
            answer = _match_choice(question, answer)
        elif not must_answer:
            answer = question.default_answer
        return self.record_answer(question, answer)

    def record_answer(self, question: InputRequiredError, answer: str | None) -> str:
        """Record `question` with an `answer` that the caller has validated, or else raise it.

        Without an `answer`, the default one applies if `options.yes` is set.
        """
        if answer is None and self.options.yes:
            answer = question.default_answer
        if answer is None:
            self.questions[question.code] = (question, None)
            raise question
        self.questions.setdefault(question.code, (question, answer))
        return answer

    def choose(self, code: str, text: LazyText, choices: Mapping[str, LazyText | str]) -> str:
        """Return the answer to an optional question, which defaults to the first of `choices`."""
        question = InputRequiredError(code, text, choices, next(iter(choices)))
        return self.resolve_question(question, must_answer=False)

    def request_text(self, code: str, text: LazyText, default_answer: str | None) -> str | None:
        """Return the answer to an optional free-text question, or `default_answer` if blank."""
        answer = self.options.answers.get(code, "").strip() or default_answer
        question = InputRequiredError(code, text, {}, default_answer)
        self.questions.setdefault(code, (question, answer))
        return answer

    def confirm(self, code: str, text: LazyText) -> None:
        """Raise `InputRequiredError` unless the user has confirmed the warning `text`."""
        choices = {YES: LazyText("The file is correct: continue")}
        self.resolve_question(InputRequiredError(code, text, choices, YES))


def _match_choice(question: InputRequiredError, answer: str) -> str:
    """Return the choice that equals `answer`, falling back to a case-insensitive match."""
    if answer in question.choices:
        return answer
    for choice in question.choices:
        if choice.casefold() == answer.casefold():
            return choice
    text = LazyText(
        "Answer “{code}” with one of: {choices}.",
        code=question.code,
        choices=", ".join(question.choices),
    )
    raise AppError("bad_answer", text)
