"""The embedded cluster: a real control plane, declared nodes, and pods run as processes.

It owns everything below the Kubernetes API, and knows no workload kind: CRDs and the controller reach it
through its kubeconfig, as they would any cluster.

    the caller       _launch, _detached    fetches the programs, issues credentials, holds the lifeline
    └ process 1      _init                 in new namespaces; relays the API, and ends when the lifeline does
      └ the cluster  _cluster              network, control plane, DNS, and the agent of every node
        └ a pod      _pod, _container      a network namespace, and one `bwrap` for each container

The kernel kills a PID namespace with its first process, so nothing can be left behind.
Importing this package needs neither Linux nor the `sandbox` extra; starting a sandbox needs both.
"""

from gangline.sandbox._detached import running, start_detached, stop_detached
from gangline.sandbox._faults import Fault
from gangline.sandbox._host import check_host
from gangline.sandbox._launch import NOTICE, Sandbox, sandbox
from gangline.sandbox._nodes import NodeSpec, Taint, node_manifests
from gangline.sandbox._nodes_file import read_nodes, sandbox_nodes
from gangline.sandbox._packages import fetch_packages
from gangline.sandbox._plan import CLUSTER_NAME

__all__ = [
    "CLUSTER_NAME",
    "NOTICE",
    "Fault",
    "NodeSpec",
    "Sandbox",
    "Taint",
    "check_host",
    "fetch_packages",
    "node_manifests",
    "read_nodes",
    "running",
    "sandbox",
    "sandbox_nodes",
    "start_detached",
    "stop_detached",
]
