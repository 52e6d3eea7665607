"""The ensemble members of a weather bulletin, stored as extra columns of its partition."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

MEMBER_COLUMN = re.compile(r"member (?P<index>\d+):(?P<name>\w+)")


def attach_members(weather: pd.DataFrame, members: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Return `weather` with the columns of `members`, each of which has the index of `weather`."""
    frames = [
        member.astype(np.float32).add_prefix(f"member {index}:")
        for index, member in enumerate(members)
    ]
    return pd.concat([weather, *frames], axis=1)


def split_members(frame: pd.DataFrame) -> list[pd.DataFrame]:
    """Return the members that `attach_members` added to `frame`, with their original names."""
    names_by_member: dict[str, dict[str, str]] = {}
    for column in frame.columns:
        if match := MEMBER_COLUMN.fullmatch(column):
            names_by_member.setdefault(match["index"], {})[column] = match["name"]
    return [frame[list(names)].rename(columns=names) for names in names_by_member.values()]
