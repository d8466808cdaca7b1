"""A group's `ray start` command."""

import json
import math
import shlex

from gangline.kinds.ray import fault_tolerance
from gangline.kinds.ray.api import Group, HeadGroup
from gangline.kinds.ray.layout import Layout
from gangline.model.objects import Manifest
from gangline.model.quantities import CPU, MEMORY, amount, amounts, is_gpu

METRICS_PORT = 8080
AGENT_PORT = 52365

_KEEP_THEIR_VALUE = ("log-color", "include-dashboard", "include-log-monitor")
_ACCELERATORS = {"aws.amazon.com/neuroncore": "neuron_cores", "google.com/tpu": "TPU"}


def start_command(cluster: Layout, group: Group) -> str:
    """The user's values are not quoted: manifests have the shell expand them, and bring their own quotes."""
    head = isinstance(group, HeadGroup)
    parameters = {
        "metrics-export-port": str(METRICS_PORT),
        "dashboard-agent-listen-port": str(AGENT_PORT),
        **({"dashboard-host": "0.0.0.0"} if head else {"address": f"{cluster.head_host}:{cluster.gcs_port}"}),
        **group.ray_start_params,
        **_declared(group),
        **(fault_tolerance.head_parameters(cluster) if head else {}),
        "block": "true",
    }
    if head and cluster.spec.enable_in_tree_autoscaling:
        parameters["no-monitor"] = "true"
    _fill_from_container(parameters, group.template["spec"]["containers"][0].get("resources") or {})
    flags = filter(None, (_flag(key, value) for key, value in sorted(parameters.items())))
    return " ".join(["ray start --head" if head else "ray start", *flags])


def _flag(key: str, value: str) -> str:
    if key in _KEEP_THEIR_VALUE or value.lower() not in ("true", "false"):
        return f"--{key}={value}"
    return f"--{key}" if value.lower() == "true" else ""


def _declared(group: Group) -> dict[str, str]:
    """What the group's own `resources` and `labels` say."""
    parameters, custom = {}, {}
    for name, quantity in sorted(group.resources.items()):
        if name.lower() == CPU:
            parameters["num-cpus"] = str(math.ceil(amount(CPU, quantity) / 1000))
        elif name.lower() == MEMORY:
            parameters["memory"] = str(amount(MEMORY, quantity))
        elif is_gpu(name.lower()):
            parameters["num-gpus"] = str(amount(name, quantity))
        else:
            whole, thousandths = divmod(amount(CPU, quantity), 1000)
            custom[name] = whole + thousandths / 1000 if thousandths else whole
    if custom:
        parameters["resources"] = _quoted(custom)
    if group.labels:
        parameters["labels"] = ",".join(f"{key}={value}" for key, value in sorted(group.labels.items()))
    return parameters


def _fill_from_container(parameters: dict[str, str], resources: Manifest) -> None:
    limits = {name: value for name, value in sorted(amounts(resources.get("limits") or {}).items()) if value}
    if cpu := limits.get(CPU) or amounts(resources.get("requests") or {}).get(CPU):
        parameters.setdefault("num-cpus", str(math.ceil(cpu / 1000)))
    if MEMORY in limits:
        parameters.setdefault("memory", str(limits[MEMORY]))
    if gpu := next(filter(is_gpu, limits), None):
        parameters.setdefault("num-gpus", str(limits[gpu]))
    if accelerator := next((name for name in limits if name in _ACCELERATORS), None):
        try:
            [text] = shlex.split(parameters.get("resources", "{}"))
            custom = dict(json.loads(text))
        except (ValueError, TypeError):
            return  # Only the shell can read it.
        if custom.keys().isdisjoint(_ACCELERATORS.values()):
            parameters["resources"] = _quoted({**custom, _ACCELERATORS[accelerator]: limits[accelerator]})


def _quoted(custom: object) -> str:
    return shlex.quote(json.dumps(custom, separators=(",", ":")))
