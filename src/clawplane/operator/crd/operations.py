"""Keeping an instance up, and seeing how it does."""

from typing import Annotated, Literal

from pydantic import Field

from clawplane.operator.crd.base import Int32, OpenSection, Section
from clawplane.operator.crd.images import CollectorImage, Resources
from clawplane.operator.crd.kubernetes import Affinity, SpreadConstraint, Toleration

Percentage = Annotated[Int32, Field(ge=1, le=100)]


class Probe(Section):
    enabled: bool = True
    """Runs this probe."""
    initial_delay_seconds: Int32 | None = None
    """The wait before the first check."""
    period_seconds: Int32 | None = None
    """The time between checks."""
    timeout_seconds: Int32 | None = None
    """How long a check may take."""
    failure_threshold: Int32 | None = None
    """How many checks in a row may fail."""


class DiskReadiness(Section):
    enabled: bool = False
    """Makes the pod unready while its volume is full or read-only."""
    path: str = ""
    """The folder to check; `~/.openclaw` if unset."""
    min_free: str = ""
    """The room that it must have; `64Mi` if unset."""


class Probes(Section):
    liveness: Probe = Probe()
    """Restarts a gateway that stops answering `/healthz`. Delay, period, timeout and failures: 30, 10, 5, 3."""
    readiness: Probe = Probe()
    """Sends traffic only while `/readyz` answers: 5, 5, 3, 3."""
    startup: Probe = Probe()
    """Gives the gateway time to start: 5, 5, 3, 60."""
    disk_readiness: DiskReadiness = DiskReadiness()
    """Adds the volume to the readiness probe."""


class ServiceMonitor(Section):
    enabled: bool = False
    """Has the Prometheus Operator scrape the instance."""
    interval: str = "30s"
    """How often."""
    labels: dict[str, str] = {}
    """For the ServiceMonitor, so that a Prometheus selects it."""


class PrometheusRule(Section):
    enabled: bool = False
    """Creates the instance's alerts."""
    labels: dict[str, str] = {}
    """For the PrometheusRule, so that a Prometheus selects it."""
    runbook_base_url: str = Field(
        default="https://paperclip.inc/docs/operators/openclaw/runbooks", alias="runbookBaseURL"
    )
    """Each alert links to its own name under this address."""


class GrafanaDashboard(Section):
    enabled: bool = False
    """Creates two dashboards, as ConfigMaps for Grafana's sidecar."""
    labels: dict[str, str] = {}
    """For those ConfigMaps."""
    folder: str = "OpenClaw"
    """Their folder in Grafana."""


class Collector(OpenSection):
    image: CollectorImage = CollectorImage()
    """The OpenTelemetry Collector's image."""
    resources: Resources = Resources()
    """25m and 32Mi, up to 100m and 128Mi, if unset."""


class Metrics(Section):
    enabled: bool = True
    """Serves the gateway's metrics to Prometheus, through a collector in the pod."""
    port: Int32 = 9090
    """Where they are served."""
    collector: Collector = Collector()
    """That collector."""
    service_monitor: ServiceMonitor = ServiceMonitor()
    """Scraping."""
    prometheus_rule: PrometheusRule = PrometheusRule()
    """Alerts."""
    grafana_dashboard: GrafanaDashboard = GrafanaDashboard()
    """Dashboards."""


class Logging(Section):
    level: Literal["debug", "info", "warn", "error"] = "info"
    """The least severe level that the gateway logs, unless its config says."""
    format: Literal["json", "text"] = "json"
    """The form of its log lines, unless its config says."""


class Observability(Section):
    metrics: Metrics = Metrics()
    """Metrics, alerts and dashboards."""
    logging: Logging = Logging()
    """The gateway's log."""


class DisruptionBudget(Section):
    enabled: bool = True
    """Creates a PodDisruptionBudget."""
    max_unavailable: Int32 = 1
    """How many pods a drain may take at once."""


class AutoScaling(Section):
    enabled: bool = False
    """Creates a HorizontalPodAutoscaler. Each replica gets a new claim of its own, and no data is moved."""
    min_replicas: Annotated[Int32, Field(ge=1)] = 1
    """The fewest pods."""
    max_replicas: Annotated[Int32, Field(ge=1)] = 5
    """The most pods."""
    target_cpu_utilization: Percentage = Field(default=80, alias="targetCPUUtilization")
    """The share of requested CPU to aim for."""
    target_memory_utilization: Percentage | None = None
    """The share of requested memory to aim for."""


class Availability(Section):
    pod_disruption_budget: DisruptionBudget = DisruptionBudget()
    """Protection from node drains."""
    auto_scaling: AutoScaling = AutoScaling()
    """More replicas under load."""
    node_selector: dict[str, str] = {}
    """Labels that the pod's node must have."""
    tolerations: list[Toleration] = []
    """Taints that the pod tolerates."""
    affinity: Affinity | None = None
    """The pod's affinity rules."""
    topology_spread_constraints: list[SpreadConstraint] = []
    """How replicas spread."""
    runtime_class_name: str = ""
    """A RuntimeClass for the pod, such as a sandboxed one."""
