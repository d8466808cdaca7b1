"""The fields of a pod that have no effect in a sandbox, which its status names."""

from collections.abc import Iterator, Mapping

from gangline.sandbox._views import PodSpec


def ignored_fields(spec: PodSpec) -> Iterator[str]:
    """The paths of the fields that are set, and that the pod runs without."""
    fields: dict[str, object] = {
        "hostNetwork": spec.host_network,
        "hostPID": spec.host_pid,
        "hostIPC": spec.host_ipc,
        "shareProcessNamespace": spec.share_process_namespace,
        "setHostnameAsFQDN": spec.hostname_as_fqdn,
        "runtimeClassName": spec.runtime_class_name,
        **_all_but("searches", "dnsConfig", spec.dns_config),
        **_all_but("runAsUser", "securityContext", spec.security_context),
        "ephemeralContainers": spec.ephemeral_containers,
        "resourceClaims": spec.resource_claims,
    }
    for group, containers in (("initContainers", spec.init_containers), ("containers", spec.containers)):
        for index, each in enumerate(containers):
            own = {
                **_all_but("runAsUser", "securityContext", each.security_context),
                "volumeDevices": each.volume_devices,
                "stdin": each.stdin,
                "tty": each.tty,
                "ports[].hostPort": any(port.host_port for port in each.ports),
                "startupProbe.grpc": each.startup_probe and each.startup_probe.grpc,
                "readinessProbe.grpc": each.readiness_probe and each.readiness_probe.grpc,
                "livenessProbe.grpc": each.liveness_probe and each.liveness_probe.grpc,
            }
            fields |= {f"{group}[{index}].{name}": value for name, value in own.items()}
    return (f"spec.{path}" for path, value in fields.items() if value)


def _all_but(honoured: str, path: str, fields: Mapping[str, object]) -> dict[str, bool]:
    return {f"{path}.{name}": name != honoured for name in fields}
