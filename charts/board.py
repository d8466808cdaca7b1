"""The Grafana board."""

from typing import NamedTuple

from gangline.model.objects import Manifest

_SOURCE = {"type": "prometheus", "uid": "${source}"}
_GPUS = 'resource=~".*gpu|.*/mig-.*",queue=~"$queue"'
_WIDTH = 24


class Panel(NamedTuple):
    title: str
    query: str
    legend: str = ""
    """With none, the panel is a single figure."""
    unit: str = "short"
    stacked: bool = False


def _by_queue(metric: str) -> str:
    return f"sum by (queue) ({metric}{{{_GPUS}}})"


def _quantile(share: float, metric: str, by: str, where: str = "") -> str:
    return f"histogram_quantile({share}, sum by (le, {by}) (rate({metric}_bucket{where}[$__rate_interval])))"


_OVER = f"sum by (queue) (clamp_min(gangline_quota_used{{{_GPUS}}} - gangline_quota_nominal{{{_GPUS}}}, 0))"
ROWS = (
    (
        Panel("Leaders", "sum(gangline_leader) or vector(0)"),
        Panel("Free GPUs", 'sum(gangline_gpus{state="free"})'),
        Panel("Uncounted GPUs", 'sum(gangline_gpus{state="uncounted"})'),
        Panel("Waiting jobs", 'sum(gangline_waiting_jobs{queue=~"$queue"}) or vector(0)'),
        Panel("Longest wait", 'max(gangline_oldest_wait_seconds{queue=~"$queue"})', unit="s"),
        Panel("Quarantined nodes", "sum(gangline_node_quarantined) or vector(0)"),
    ),
    (
        Panel("GPUs", "sum by (state) (gangline_gpus)", "{{state}}", stacked=True),
        Panel("GPUs held, by team", _by_queue("gangline_quota_used"), "{{queue}}", stacked=True),
        Panel("GPUs borrowed", _OVER, "{{queue}}", stacked=True),
    ),
    (
        Panel(
            "Why jobs wait",
            'sum by (reason) (gangline_waiting_jobs{queue=~"$queue"})',
            "{{reason}}",
            stacked=True,
        ),
        Panel(
            "Longest wait, by team",
            'max by (queue) (gangline_oldest_wait_seconds{queue=~"$queue"})',
            "{{queue}}",
            "s",
        ),
        Panel(
            "Median wait of the jobs that start",
            _quantile(0.5, "gangline_wait_seconds", "queue", '{queue=~"$queue"}'),
            "{{queue}}",
            "s",
        ),
    ),
    (
        Panel(
            "GPU-hours in the last day",
            f"sum by (queue) (increase(gangline_resource_seconds_total{{{_GPUS}}}[1d])) / 3600",
            "{{queue}}",
        ),
        Panel(
            "Preemptions since the leader's start",
            'sum by (queue) (gangline_preemptions_total{queue=~"$queue"})',
            "{{queue}}",
        ),
        Panel(
            "Failures by node, since the leader's start",
            "topk(10, sum by (node) (gangline_node_failures_total))",
            "{{node}}",
        ),
    ),
    (
        Panel(
            "Age of the oldest watches",
            "topk(3, max by (resource) (gangline_watch_age_seconds))",
            "{{resource}}",
            "s",
        ),
        Panel(
            "Decisions, 99th percentile",
            _quantile(0.99, "gangline_decision_seconds", "about"),
            "{{about}}",
            "s",
        ),
        Panel(
            "Requests to the API server",
            "sum by (code) (rate(gangline_api_requests_total[$__rate_interval]))",
            "{{code}}",
            "reqps",
        ),
    ),
)


def board() -> Manifest:
    panels: list[Manifest] = []
    top = 0
    for row in ROWS:
        width, height = _WIDTH // len(row), 8 if row[0].legend else 4
        for place, each in enumerate(row):
            position = {"x": place * width, "y": top, "w": width, "h": height}
            panels.append({"id": len(panels) + 1, "gridPos": position, **_panel(each)})
        top += height
    queues = {
        "name": "queue",
        "label": "Team",
        "type": "query",
        "datasource": _SOURCE,
        "query": "label_values(gangline_oldest_wait_seconds, queue)",
        "refresh": 2,
        "multi": True,
        "includeAll": True,
        "allValue": ".*",
        "current": {"text": "All", "value": "$__all"},
    }
    return {
        "uid": "gangline",
        "title": "Gangline",
        "schemaVersion": 39,
        "time": {"from": "now-24h", "to": "now"},
        "refresh": "1m",
        "templating": {"list": [{"name": "source", "type": "datasource", "query": "prometheus"}, queues]},
        "panels": panels,
    }


def _panel(panel: Panel) -> Manifest:
    custom = {"fillOpacity": 40, "stacking": {"mode": "normal"}} if panel.stacked else {}
    return {
        "type": "timeseries" if panel.legend else "stat",
        "title": panel.title,
        "datasource": _SOURCE,
        "targets": [
            {"refId": "A", "expr": panel.query, "legendFormat": panel.legend, "instant": not panel.legend}
        ],
        "fieldConfig": {
            "defaults": {"unit": panel.unit, "min": 0, "custom": custom, "color": {"mode": "palette-classic"}}
        },
    }
