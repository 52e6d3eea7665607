import pytest

from tests.tasks.line_loss.helpers import create_simulation


@pytest.fixture
def areas():
    """Return the contents of a `losses` file with one period."""
    return create_simulation().build_single_period()
