"""A shell in a pod of its own, which waits its turn like any job."""

from collections.abc import Callable, Sequence
from typing import Any

from gangline.client import attending, terminal
from gangline.client.follower import Listener
from gangline.client.following import follow
from gangline.client.ranks import Rank
from gangline.kube import Api
from gangline.launch.builders import Command
from gangline.launch.cargo import Cargo
from gangline.launch.launching import launch
from gangline.model.errors import GanglineError
from gangline.model.names import random_name
from gangline.model.objects import Manifest
from gangline.model.resources import Resource
from gangline.model.templates import merged_over


class _Shell(Command):
    def _spec(self, cargo: Cargo) -> tuple[Resource, Manifest]:
        resource, spec = super()._spec(cargo)
        return resource, merged_over(spec, attending.JOB_SPEC)


async def shell(
    api: Api, namespace: str, options: dict[str, Any], command: Sequence[str], tell: Callable[[str], None]
) -> int:
    """Returns its exit code. `options` are a builder's, for one worker."""
    fixed = {"workers": 1, "retries": 0, "log_dir": None, "grace": None}
    builder = _Shell(attending.WATCHDOG, **{"name": random_name("shell-"), **options, **fixed})
    job = await launch(api, builder, builder.cargo(), namespace, tell=tell)
    async with attending.deleted_after(api, job):
        listener = Listener(lambda _, news: tell(news), None, lambda *_: None, until_ready=True)
        [conclusion] = await follow(api, [job], listener)
        if not conclusion.good:
            raise GanglineError(f"The shell cannot start: {conclusion.message}")
        async with attending.attended(api, job) as pod:
            return await terminal.run(api, Rank(pod, pod.spec.containers[0].name, 0, 1), command)
