"""A job's whole life through Kubeflow's SDK, in a Python of its own. Prints what it saw as JSON."""

import json
import sys
from pathlib import Path

from kubeflow.trainer import CustomTrainer, KubernetesBackendConfig, TrainerClient


def add_ranks():
    import pathlib
    import time

    import torch
    from torch import distributed

    distributed.init_process_group("gloo")
    total = torch.tensor(distributed.get_rank() + 1)
    distributed.all_reduce(total)
    print(f"rank {distributed.get_rank()} has the sum {total.item()}")
    while not pathlib.Path("seen-running").exists():
        time.sleep(0.1)
    distributed.barrier()


client = TrainerClient(KubernetesBackendConfig(config_file=sys.argv[1], namespace=sys.argv[2]))
name = client.train(trainer=CustomTrainer(func=add_ranks, num_nodes=2))
running = client.wait_for_job_status(name, {"Running"}, timeout=180, polling_interval=1)
Path(sys.argv[3], "seen-running").touch()
client.wait_for_job_status(name, timeout=180, polling_interval=1)
job = client.get_job(name)
seen = {
    "runtimes": [each.name for each in client.list_runtimes()],
    "statuses": [running.status, job.status],
    "steps": {each.name: each.status for each in job.steps},
    "logs": [list(client.get_job_logs(name, step=f"node-{index}")) for index in range(2)],
}
client.delete_job(name)
print(json.dumps(seen | {"left": [each.name for each in client.list_jobs()]}))
