"""Queries on the change counters, which `app.db.change_tracking` maintains."""

from functools import cache

from sqlalchemy import Select, String, bindparam, cast, func, select

from app.db.change_tracking import ChangeCounter
from app.db.database import Database


@cache
def _build_query(summed_topics: tuple[str, ...]) -> Select[str]:
    """Select the counters as one row, since the driver releases the GIL for each row."""
    is_selected = ChangeCounter.territory_id == bindparam("territory_id")
    counters = (
        select(ChangeCounter.topic, func.sum(ChangeCounter.revision).label("revision"))
        .where(is_selected | ChangeCounter.topic.in_(summed_topics))
        .group_by(ChangeCounter.topic)
        .subquery()
    )
    entry = counters.c.topic + "=" + cast(counters.c.revision, String)
    return select(func.aggregate_strings(entry, ","))


def read_revisions(
    db: Database, territory_id: int, summed_topics: tuple[str, ...] = ()
) -> dict[str, int]:
    """Return the territory's counters by topic. Their number does not depend on its age.

    The counters of `summed_topics` are summed over all territories in scope.
    """
    with db.begin_transaction() as session:
        text = session.scalar(_build_query(summed_topics), {"territory_id": territory_id})
    entries = [entry.split("=") for entry in text.split(",")] if text else []
    return {topic: int(revision) for topic, revision in sorted(entries)}
