"""The Models page checks one page of versions, however many there are."""

import shutil

from app.dashboard.models_page.version_list import VERSIONS_PER_PAGE, load_page
from app.services.model_registry import ModelRegistry
from app.tasks.load.task import PEAK
from tests.support.simulated_data import import_task_data


def test_pages_cover_every_version_and_always_list_the_active_one(driver):
    active = import_task_data(driver, PEAK).train(PEAK, method="persistence").version
    registry = ModelRegistry(driver.context, driver.territory, PEAK)
    registry.activate(active)
    copies = [f"9-{index:02}" for index in reversed(range(2 * VERSIONS_PER_PAGE))]
    for name in copies:
        shutil.copytree(registry.store.get_path(active), registry.store.directory / name)

    first = load_page(registry, None, copies[-1])
    assert list(first.statuses) == [*copies[:VERSIONS_PER_PAGE], copies[-1], active]
    second = load_page(registry, first.next_before, "../peak")
    assert list(second.statuses) == [*copies[VERSIONS_PER_PAGE:], active]
    last = load_page(registry, second.next_before, None)
    assert (list(last.statuses), last.next_before) == ([active], None)
    for name in ("", ".", "..", "../peak", f"{active}/", "a\0b", "x" * 5000):
        assert not registry.store.has_version(name)
