"""Terminal output: summaries and the progress bar."""

import codecs
import io
import json
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from app.i18n import LazyText
    from app.jobs.progress import Progress


def configure_output() -> None:
    """Print an escape sequence for a character that the output encoding, such as cp936, lacks."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def print_summary(summary: Mapping[str, object], as_json: bool) -> None:
    """Print a serialized schema as one JSON object, or as indented lines."""
    if as_json:
        # JSON is UTF-8, and its ASCII form is also valid in any other output encoding.
        is_utf8 = codecs.lookup(sys.stdout.encoding or "utf-8").name == "utf-8"
        print(json.dumps(summary, ensure_ascii=not is_utf8))
    else:
        lines = (line for key, value in summary.items() for line in _format_lines(key, value))
        print("\n".join(lines))


def _format_lines(key: str, value: object, indent: str = "") -> Iterator[str]:
    """Yield a heading with indented lines for a nested value, or one line for a flat one."""
    if value is None or value in ([], {}):
        return
    if isinstance(value, dict) and any(isinstance(item, dict) for item in value.values()):
        yield f"{indent}{key}:"
        for item_key, item in value.items():
            yield from _format_lines(item_key, item, indent + "  ")
    elif isinstance(value, list) and any(" " in _format_inline(item) for item in value):
        yield f"{indent}{key}:"
        yield from (f"{indent}  {_format_inline(item)}" for item in value)
    else:
        yield f"{indent}{key}: {_format_inline(value)}"


def _format_inline(value: object) -> str:
    match value:
        case dict():
            return ", ".join(
                f"{key} {_format_inline(item)}" for key, item in value.items() if item is not None
            )
        case list():
            return ", ".join(map(_format_inline, value))
        case bool():
            return "yes" if value else "no"
        case int() | float():
            return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
        case _:
            return str(value)


@contextmanager
def show_progress() -> Iterator[Progress]:
    """Yield a progress callback that draws a bar on standard error, if that is a terminal."""
    from rich import progress
    from rich.console import Console
    from rich.markup import escape

    console = Console(stderr=True)
    with progress.Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task_id = bar.add_task("", total=1)

        def update_bar(fraction: float, status: LazyText) -> None:
            bar.update(task_id, completed=fraction, description=escape(str(status)))

        yield update_bar
