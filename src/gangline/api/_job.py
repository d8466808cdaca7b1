"""A job that is on a cluster."""

import asyncio
from collections.abc import Iterator

from gangline.api._bridge import Bridge
from gangline.client import steering
from gangline.client.applying import Applied
from gangline.client.details import answered, details, live_output, output, with_live_figures
from gangline.client.following import Listener, follow
from gangline.client.wording import explanation
from gangline.kube import Api
from gangline.model.errors import GanglineError


class JobFailed(GanglineError):
    """The job has failed or been deleted, or can never start. The message holds the evidence."""


class Job:
    """Get one from a `Cluster`."""

    def __init__(self, bridge: Bridge, api: Api, applied: Applied) -> None:
        self._bridge = bridge
        self._api = api
        self._applied = applied
        self._meta = applied.object.metadata

    @property
    def name(self) -> str:
        return self._meta.name

    @property
    def kind(self) -> str:
        return self._applied.resource.kind

    @property
    def namespace(self) -> str:
        return self._meta.namespace

    def state(self) -> str:
        """Waiting, Starting, Running, Suspended, Succeeded or Failed."""
        return self._bridge.call(answered(self._api, self._applied)).state.value

    def why(self) -> str:
        """Why it waits, or how it runs or ended, as `gangline why` tells it."""
        row = self._bridge.call(answered(self._api, self._applied))
        return "\n".join(explanation(self._bridge.call(with_live_figures(self._api, row))))

    def logs(self, follow: bool = False) -> Iterator[str]:
        """The lines that it has printed and, with `follow`, those that it prints until it ends."""
        if not follow:
            yield from self._bridge.call(output(self._api, self._applied))
            return
        lines = live_output(self._api, self._applied)
        try:
            while (line := self._bridge.call(anext(lines, None))) is not None:
                yield line
        finally:
            if not self._bridge.closed and not lines.ag_running:  # type: ignore[attr-defined]
                self._bridge.call(lines.aclose())

    def wait(self, timeout: float | None = None) -> None:
        """Until it has succeeded or, if it never ends, is ready. Raises `JobFailed` or `TimeoutError`."""
        listener = Listener(lambda *_: None, None, lambda *_: None)
        try:
            [verdict] = self._bridge.call(
                asyncio.wait_for(follow(self._api, [self._applied], listener), timeout)
            )
        except TimeoutError:
            raise TimeoutError(f"{self._applied} has not ended after {timeout:g} s. {self.why()}") from None
        if not verdict.good:
            found = self._bridge.call(details(self._api, self.namespace, self._meta.uid))
            first = found.first_failure if found and found.first_failure not in verdict.message else ""
            message = f"{self._applied} {'cannot start' if verdict.waits else 'failed'}: {verdict.message}"
            raise JobFailed(f"{message}\nThe first failure: {first}" if first else message)

    def suspend(self) -> None:
        self._bridge.call(steering.suspend(self._api, self._applied, True))

    def resume(self) -> None:
        self._bridge.call(steering.suspend(self._api, self._applied, False))

    def cancel(self) -> None:
        """Delete it, with its pods and their logs."""
        self._bridge.call(steering.cancel(self._api, self._applied))

    def __repr__(self) -> str:
        return f"<Job {self._applied} in {self.namespace}>"
