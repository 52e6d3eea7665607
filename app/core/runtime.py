"""Process-wide settings: thread pools, garbage collection, media types and logging."""

import gc
import logging
import mimetypes
import os
import sys

from app.core.scope import get_scope

LOG_FORMAT = "%(asctime)s %(levelname)s [%(process)d %(origin)s] %(message)s"
STATIC_MEDIA_TYPES = {
    ".css": "text/css",
    ".ico": "image/vnd.microsoft.icon",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


def configure_runtime() -> None:
    """Tune OpenMP, OpenBLAS, Arrow and the garbage collector, before NumPy is imported."""
    # Busy-waiting threads make training four times slower on a loaded machine.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # With one allocator for Arrow and NumPy, each reuses what the other has freed, and
    # `release_memory` returns the unused memory of both.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # At the default threshold, collections during imports take a fifth of the start-up time.
    gc.set_threshold(50_000)
    # A short request waits this long for the GIL after each query, while another thread computes.
    sys.setswitchinterval(0.001)


def freeze_loaded_objects() -> None:
    """Exclude all existing objects from garbage collection. Call this before the first request.

    A full collection would otherwise traverse every loaded module, and block all threads meanwhile.
    """
    gc.freeze()


def register_media_types() -> None:
    """Override the system's media types. A Windows registry may map `.js` to `text/plain`."""
    for extension, media_type in STATIC_MEDIA_TYPES.items():
        mimetypes.add_type(media_type, extension)


def _add_origin(record: logging.LogRecord) -> bool:
    scope = get_scope()
    if scope.job_id:
        record.origin = f"job {scope.job_id}"
    elif scope.request_id:
        record.origin = f"request {scope.request_id}"
    else:
        record.origin = "-"
    return True


def configure_logging() -> None:
    """Log to standard error, with the request id or job id on every line."""
    handler = logging.StreamHandler()
    handler.addFilter(_add_origin)
    logging.basicConfig(level=logging.WARNING, format=LOG_FORMAT, handlers=[handler])
    logging.getLogger("app").setLevel(logging.INFO)
