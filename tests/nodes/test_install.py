"""The cluster itself, and Gangline's image in it."""

import os
import subprocess

from tests.e2e.harness import gangline


async def test_neither_we_nor_a_node_has_a_route_out_or_may_change_the_machine(cluster):
    routes = "ip", "route", "show", "table", "all"
    assert "default" not in subprocess.check_output(routes, text=True)
    for node in cluster.nodes.values():
        assert "default" not in node.machine.run(*routes)
    for pid in ("self", *(each.machine.pid for each in cluster.nodes.values())):
        for path in ("proc/sys/vm", "proc/sys/kernel", "proc/sys/fs", "sys/module", "etc", "usr"):
            assert os.statvfs(f"/proc/{pid}/root/{path}").f_flag & os.ST_RDONLY, (pid, path)


async def test_the_image_runs_as_installed_and_the_doctor_finds_nothing(space):
    code, out, err = await gangline("doctor", "--kubeconfig", space.cluster.box.kubeconfig)
    assert (code, out) == (0, "Nothing is amiss.\n"), err
