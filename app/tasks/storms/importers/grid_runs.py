"""The node values of a storm's model runs, which are stored so that a run can arrive in parts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from app.core.schema import Schema
from app.db.imports import PartitionCreate
from app.ingest.grids.fields import RAIN_VARIABLES, Layer, Step, Variable
from app.ingest.grids.weather import GridWeather, LayerValues
from app.ingest.time_text import HOUR_SECONDS
from app.services.snapshot import Snapshot
from app.tasks.storms.storm import MAX_STORM_DURATION

GRID_NODES = "storm grid nodes"
"""A partition type, with one row per field of one file."""
MAX_RUN_GAP_SECONDS = 24 * HOUR_SECONDS
NODE_TYPE = "<f4"


class RunMetadata(Schema):
    producer: str
    issue_time: int
    """Seconds since 1970, as is `last_time`."""
    last_time: int


def create_node_partition(weather: GridWeather, storm_name: str) -> PartitionCreate:
    """`weather` must have an issue time."""
    records = [
        {
            **layer._asdict(),
            **step._asdict(),
            "label": values.label,
            "sampler": values.sampler.digest,
            "is_grid_relative": values.is_grid_relative,
            "is_step_sum": values.is_step_sum,
            "nodes": nodes.astype(NODE_TYPE).tobytes(),
        }
        for layer, values in weather.layers.items()
        for step, nodes in values.steps.items()
    ]
    frame = pd.DataFrame(records).astype(
        {"variable": "str", **dict.fromkeys(Step._fields, "Int64")}
    )
    metadata = RunMetadata(
        producer=weather.producer,
        issue_time=int(frame["issue_time"].max()),
        last_time=int(frame["time"].max()),
    )
    return PartitionCreate(GRID_NODES, storm_name, frame, metadata)


def add_stored_fields(weather: GridWeather, snapshot: Snapshot, storm_name: str) -> GridWeather:
    """Return `weather` with the stored fields of its run, on the same nodes, that it lacks.

    Earlier runs supply the steps before it, so that a peak that has passed is kept. Until its last
    step has arrived, recent runs also supply the later steps. Otherwise the first file of each run
    would replace a whole forecast with one step.
    """
    issue_time = weather.issue_time
    if issue_time is None:
        return weather
    runs = [
        (partition, metadata)
        for partition in snapshot.list_partitions(GRID_NODES, storm_name)
        if (metadata := partition.get_metadata(RunMetadata)).producer == weather.producer
        and 0 <= issue_time - metadata.issue_time <= MAX_STORM_DURATION.total_seconds()
    ]
    end_times = _find_end_times([metadata for _, metadata in runs], issue_time)
    last_time = max(
        *(step.time for step in weather.list_steps()),
        *(metadata.last_time for _, metadata in runs if metadata.issue_time == issue_time),
        issue_time,
    )
    samplers = {values.sampler.digest: values.sampler for values in weather.layers.values()}
    layers: dict[Layer, LayerValues] = {}
    for partition, metadata in runs:
        is_same_run = metadata.issue_time == issue_time
        is_recent = issue_time - metadata.issue_time <= MAX_RUN_GAP_SECONDS
        has_later_steps = is_recent and metadata.last_time > last_time
        for row in snapshot.read_frame(partition).to_dict("records"):
            layer = Layer(Variable(row["variable"]), row["height_m"])
            step = Step._make(
                None if pd.isna(row[name]) else int(row[name]) for name in Step._fields
            )
            # A running total needs its earlier values. The newer run replaces their rain.
            first_time = 0 if layer.variable in RAIN_VARIABLES else last_time + 1
            is_past = step.time <= end_times[metadata.issue_time]
            is_later = has_later_steps and step.time >= first_time
            if row["sampler"] in samplers and (is_same_run or is_past or is_later):
                sampler = samplers[row["sampler"]]
                if layer not in layers or layers[layer].sampler is not sampler:
                    flags = row["is_grid_relative"], row["is_step_sum"]
                    layers[layer] = LayerValues(row["label"], sampler, *flags)
                layers[layer].steps[step] = np.frombuffer(row["nodes"], NODE_TYPE)
    for layer, values in weather.layers.items():
        layers[layer] = _replace_span(layers.get(layer), values)
    return replace(weather, layers=layers)


def _find_end_times(runs: Sequence[RunMetadata], issue_time: int) -> dict[int, int]:
    """Return, by issue time, the time from which newer runs cover everything up to `issue_time`."""
    end_times: dict[int, int] = {}
    covered_from = issue_time
    for run in sorted(runs, key=lambda run: run.issue_time, reverse=True):
        if run.last_time >= end_times.setdefault(run.issue_time, covered_from):
            covered_from = run.issue_time
    return end_times


def _replace_span(stored: LayerValues | None, values: LayerValues) -> LayerValues:
    """Return `values`, and the `stored` steps outside its span or of its run's other members."""
    if stored is None or stored.sampler is not values.sampler:
        return values
    times = [step.time for step in values.steps]
    span = range(min(times), max(times) + 1)
    replaced = {(step.issue_time, step.member) for step in values.steps}
    kept_steps = {
        step: nodes
        for step, nodes in stored.steps.items()
        if step.time not in span or (step.issue_time, step.member) not in replaced
    }
    return replace(values, steps=kept_steps | values.steps)
