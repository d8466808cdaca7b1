"""The sandbox's main process: it brings the cluster up, says so, and fails if any part of it does."""

import asyncio
import logging
import os
import sys
from pathlib import Path
from typing import NoReturn

from gangline.model.errors import GanglineError
from gangline.sandbox import _control_plane
from gangline.sandbox._plan import READY, Plan


async def main(plan: Plan) -> None:
    storage, server = _control_plane.etcd(plan), _control_plane.api_server(plan)
    # Imported while the API server starts, since each takes a second or two.
    from gangline.kube import connect
    from gangline.sandbox._agent import Agent
    from gangline.sandbox._faults import Fault, serve_faults
    from gangline.sandbox._network import Bridge
    from gangline.sandbox._startup import add_nodes, follow_kinds, until_pods_are_accepted, until_serving

    async def restart_api_server() -> None:
        server.restart()
        await until_serving(api)

    causes = {Fault.RESTART_API_SERVER: restart_api_server, Fault.COMPACT_ETCD: _control_plane.compact_etcd}
    await serve_faults(plan.layout, causes)
    bridge = await asyncio.to_thread(Bridge)
    async with connect(plan.layout.inner_kubeconfig) as api, asyncio.TaskGroup() as tasks:
        tasks.create_task(storage.guard())
        tasks.create_task(server.guard())
        await until_serving(api)

        controllers = _control_plane.controller_manager(plan)
        tasks.create_task(controllers.guard())
        tasks.create_task(_control_plane.scheduler(plan).guard())
        tasks.create_task(follow_kinds(api, controllers))

        await add_nodes(api, plan.nodes)
        await Agent(api, plan, bridge).start(tasks)
        await until_pods_are_accepted(api)
        if plan.companion:
            tasks.create_task(_keep_companion(plan))
        os.write(sys.stdout.fileno(), READY)


async def _keep_companion(plan: Plan) -> NoReturn:
    environment = os.environ | {"KUBECONFIG": str(plan.layout.companions_kubeconfig)}
    while not plan.layout.companions_kubeconfig.exists():
        await asyncio.sleep(0.05)
    with plan.layout.log("companion").open("wb") as log:
        while True:
            process = await asyncio.create_subprocess_exec(
                *plan.companion, stdout=log, stderr=log, env=environment
            )
            logging.warning("The companion exited with status %d", await process.wait())
            await asyncio.sleep(1)


if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(message)s")
    try:
        asyncio.run(main(Plan.load(Path(sys.argv[1]))))
    except* GanglineError as failures:
        print(failures.exceptions[0], file=sys.stderr)
    sys.exit(1)
