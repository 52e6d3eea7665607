"""`RenderQueue`: limits the renders of pages that refresh themselves, and shares pending ones."""

import asyncio
from collections.abc import Callable, Hashable

from starlette.concurrency import run_in_threadpool

MAX_CONCURRENT_RENDERS = 2
"""All open pages learn of a change at once, and must leave threads for users' own requests."""


class RenderQueue[Result]:
    def __init__(self) -> None:
        self._semaphore = asyncio.Semaphore(MAX_CONCURRENT_RENDERS)
        self._tasks_by_view: dict[Hashable, asyncio.Task[Result]] = {}

    async def run(self, render: Callable[[], Result]) -> Result:
        async with self._semaphore:
            return await run_in_threadpool(render)

    async def get_shared(
        self,
        view_key: Hashable,
        find_cached: Callable[[], Result | None],
        render: Callable[[], Result],
    ) -> Result:
        """Return the view's pending render, or else its cached one, or else a new one.

        A pending render may predate the latest change. It states its revisions, so the page then
        refreshes again.
        """
        if view_key not in self._tasks_by_view and (result := await run_in_threadpool(find_cached)):
            return result
        task = self._tasks_by_view.get(view_key)
        if task is None:
            task = asyncio.create_task(self.run(render))
            self._tasks_by_view[view_key] = task
            task.add_done_callback(lambda _task: self._tasks_by_view.pop(view_key))
        return await asyncio.shield(task)
