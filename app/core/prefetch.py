"""Overlapping the stages of a pipeline in threads."""

from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing


def prefetch[Item](items: Generator[Item]) -> Generator[Item]:
    """Yield `items`, none of which is None, while another thread computes the next one.

    Close the result to stop that thread. This helps if the work releases the GIL, as Arrow does.
    """
    with closing(items), ThreadPoolExecutor(1) as executor:
        future = executor.submit(next, items, None)
        while (item := future.result()) is not None:
            future = executor.submit(next, items, None)
            yield item
