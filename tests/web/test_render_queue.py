import asyncio
import threading
from itertools import count

import pytest

from app.dashboard.render_queue import MAX_CONCURRENT_RENDERS, RenderQueue

TIMEOUT_SECONDS = 10


def test_requests_for_a_pending_view_share_its_render_and_block_no_other_view():
    queue = RenderQueue()
    started, released = threading.Event(), threading.Event()
    render_numbers = count()

    def render_when_released():
        started.set()
        assert released.wait(TIMEOUT_SECONDS)
        return f"render {next(render_numbers)}"

    def request_slow_view():
        return asyncio.create_task(queue.get_shared("slow", lambda: None, render_when_released))

    async def run_requests():
        tasks = [request_slow_view()]
        await asyncio.to_thread(started.wait, TIMEOUT_SECONDS)
        tasks += [request_slow_view() for _ in range(MAX_CONCURRENT_RENDERS)]
        other_body = await queue.get_shared("other", lambda: None, lambda: "other")
        released.set()
        return other_body, set(await asyncio.gather(*tasks)), await request_slow_view()

    assert asyncio.run(run_requests()) == ("other", {"render 0"}, "render 1")


def test_failed_render_is_repeated_by_the_next_request():
    queue = RenderQueue()

    async def run_requests():
        with pytest.raises(ZeroDivisionError):
            await queue.get_shared("view", lambda: None, lambda: str(1 / 0))
        return await queue.get_shared("view", lambda: None, lambda: "body")

    assert asyncio.run(run_requests()) == "body"
