"""The Prometheus metrics of one web process."""

from http import HTTPMethod

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector

DURATION_BUCKETS_SECONDS = (0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 120)
OTHER_LABEL = "other"


class RequestMetrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self._durations = Histogram(
            "galegrid_http_request_duration_seconds",
            "Time from the arrival of a request to the end of its response.",
            ["method", "route", "status"],
            registry=self.registry,
            buckets=DURATION_BUCKETS_SECONDS,
        )

    def record_request(self, method: str, route: str | None, status: int, seconds: float) -> None:
        """Record a request under its `route` template, so that no client can add a label value."""
        method_label = method if method in HTTPMethod.__members__ else OTHER_LABEL
        status_label = f"{status // 100}xx"
        self._durations.labels(method_label, route or OTHER_LABEL, status_label).observe(seconds)
