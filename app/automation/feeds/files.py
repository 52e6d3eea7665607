"""Listing a feed's files, and answering, retrying or dismissing those that are held."""

from collections.abc import Iterator

from app.automation.feeds.schemas import FeedFileRead, FileRetry, merge_options, read_reason
from app.core.errors import AppError, NotFoundError
from app.db import audit, feed_files, feeds
from app.db.feed_tables import Feed, FeedFile, FileStatus
from app.db.spool import decompress_blocks
from app.i18n import JoinedText, LazyText, select_translation
from app.ingest.prompts import YES, ImportOptions, ImportPrompts, InputRequiredError
from app.services.context import AppContext

FILES_PER_PAGE = 100
UNDONE = "undone"
RETRYABLE_STATUSES = (FileStatus.HELD, *feed_files.CLOSED_STATUSES, UNDONE)


def describe_files(context: AppContext, files: list[FeedFile]) -> list[FeedFileRead]:
    undone_import_ids = feed_files.list_undone_imports(context.db, files)
    descriptions = []
    for file in files:
        reason = read_reason(file) if file.status in RETRYABLE_STATUSES else None
        is_undone = file.status == FileStatus.IMPORTED and file.import_id in undone_import_ids
        description = FeedFileRead(
            file_id=file.id,
            name=file.name,
            status=UNDONE if is_undone else file.status,
            received_at=file.received_at,
            import_id=file.import_id,
            code=reason.code if reason else None,
            message=select_translation(reason.message) if reason else None,
            choices=list(reason.choices or {}) if reason else [],
        )
        descriptions.append(description)
    return descriptions


def list_files(
    context: AppContext, feed: Feed, *, held_only: bool, before_id: int | None = None
) -> list[FeedFileRead]:
    """Return one page of the files of `feed`, newest first."""
    status = FileStatus.HELD if held_only else None
    files = feed_files.list_files(context.db, feed, status, FILES_PER_PAGE, before_id=before_id)
    return describe_files(context, files)


def _get_unresolved_file(context: AppContext, file_id: int) -> tuple[Feed, FeedFile]:
    file = feed_files.get_file(context.db, file_id)
    feed = feeds.find_feed(context.db, file.feed_id or 0)
    if feed is None or describe_files(context, [file])[0].status not in RETRYABLE_STATUSES:
        text = LazyText("{file} is no longer held.", file=file.name)
        raise AppError("not_held", text)
    return feed, file


def _list_files_held_alike(context: AppContext, feed: Feed, file: FeedFile) -> list[FeedFile]:
    """Return `file`, and the other files that are held with the same error code."""
    reason = read_reason(file)
    others = [
        other
        for other in feed_files.list_files(context.db, feed, FileStatus.HELD)
        if other.id != file.id
        and (other_reason := read_reason(other))
        and reason
        and other_reason.code == reason.code
    ]
    return [file, *others]


def retry_file(context: AppContext, file_id: int, request: FileRetry) -> None:
    """Queue a held, dismissed, replaced or undone file for another import.

    An answer is added to the file's earlier ones. A retry without an answer discards those.
    """
    feed, file = _get_unresolved_file(context, file_id)
    reason = read_reason(file)
    options = ImportOptions.from_parameters(request.options)
    is_confirmation = reason is not None and list(reason.choices or {}) == [YES]
    if request.answer is not None:
        if reason is None or not reason.choices:
            raise AppError("bad_answer", LazyText("{file} raises no question.", file=file.name))
        choices = dict.fromkeys(reason.choices, "")
        question = InputRequiredError(reason.code, JoinedText([]), choices, None)
        prompts = ImportPrompts(ImportOptions(answers={reason.code: request.answer}))
        options.answers[reason.code] = prompts.resolve_question(question)

    files = _list_files_held_alike(context, feed, file) if request.applies_to_all else [file]
    changes = []
    for changed_file in files:
        earlier_options = ImportOptions(**changed_file.options if request.answer else {})
        changes.append((changed_file, merge_options(earlier_options, options).model_dump()))
    feed_options = None
    # A confirmation is about one file's values, so it never disables a check for later files.
    if request.applies_to_all and not is_confirmation:
        kept_options = options.model_copy(update={"yes": False})
        feed_options = merge_options(ImportOptions(**feed.options), kept_options).model_dump()
    detail = " ".join(f"{code}={answer}" for code, answer in options.answers.items())
    feed_files.apply_user_action(
        context.db, feed, changes, FileStatus.PENDING, feed_options, detail
    )


def dismiss_file(context: AppContext, file_id: int, *, applies_to_all: bool = False) -> None:
    """Stop holding a file without importing it. It can still be retried."""
    feed, file = _get_unresolved_file(context, file_id)
    files = _list_files_held_alike(context, feed, file) if applies_to_all else [file]
    changes = [(held, held.options) for held in files if held.status == FileStatus.HELD]
    feed_files.apply_user_action(context.db, feed, changes, FileStatus.DISMISSED)


def read_file(context: AppContext, file_id: int) -> tuple[str, Iterator[bytes]]:
    """Return the name and content of a file that was not imported, and record the export."""
    feed, file = _get_unresolved_file(context, file_id)
    if not feed_files.has_content(context.db, file):
        text = LazyText("There is no copy of {file}.", file=file.name)
        raise NotFoundError("unknown_feed_file", text)
    audit.record_event(context.db, "export", feed.territory_id, f"#{file.id}", feed.name, file.name)
    return file.name, decompress_blocks(feed_files.iter_blocks(context.db, file))
