"""The query on DBOS's table, whose schema may change with an upgrade of DBOS."""

from contextlib import closing

from app.db.tables import Operation
from app.db.workflows import list_nonempty_queues
from app.jobs.queue import JobQueue
from tests.support.driver import create_driver


def test_queue_is_listed_once_it_holds_a_job(tmp_path, database_url):
    driver = create_driver(tmp_path, url=database_url)
    db = driver.context.db
    with closing(JobQueue(db)) as queue:
        assert list_nonempty_queues(db) == []
        for operation in (Operation.TRAIN, Operation.BACKTEST, Operation.IMPORT):
            queue.submit(driver.territory.id, operation, {})
    assert sorted(list_nonempty_queues(db)) == ["import", "slow"]
