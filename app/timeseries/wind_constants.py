"""Wind farm constants that the wind and outage tasks share."""

FARMS_PARTITION_TYPE = "farms"
"""The topic of the data partitions that describe wind farms."""
DEFAULT_CUT_OUT_MS = 25
