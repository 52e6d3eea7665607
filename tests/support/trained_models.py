"""Reuse of trained models, for tests that need a forecast but do not check its training."""

import shutil


def copy_models(source_driver, target_driver):
    """Copy the saved models of one territory to another, and return `target_driver`.

    A forecast uses a copy only if the target's data has the digest of its training data.
    """
    source, target = (
        driver.context.settings.model_dir / str(driver.territory.id)
        for driver in (source_driver, target_driver)
    )
    shutil.copytree(source, target)
    return target_driver
