"""The destinations' metrics. They come from the database, so every worker on every node gives the same."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from api.schemas import DestinationView


@dataclass(frozen=True)
class NoticeMetrics(Collector):
    """Three gauges for each destination."""

    destinations: list[DestinationView]
    now: datetime

    def collect(self) -> Iterator[GaugeMetricFamily]:
        gauges: dict[str, tuple[str, Callable[[DestinationView], float]]] = {
            "up": ("Whether the last attempt succeeded", lambda one: one.fault is None),
            "behind": ("Events that are still to be looked at or told of", lambda one: one.behind),
            "delay_seconds": ("The age of the first of those events", self._delay),
        }
        for name, (text, measure) in gauges.items() if self.destinations else ():
            family = GaugeMetricFamily(f"verdict_notices_{name}", text, labels=["destination"])
            for destination in self.destinations:
                family.add_metric([destination.name], float(measure(destination)))
            yield family

    def _delay(self, destination: DestinationView) -> float:
        since = destination.waiting_since
        return max((self.now - datetime.fromisoformat(since)).total_seconds(), 0) if since else 0
