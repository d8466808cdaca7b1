"""A job's whole life through kubeflow-training, in the clients' own Python. Prints what it saw as JSON."""

import json
import sys

from kubeflow.training import TrainingClient


def add_ranks():
    import torch
    from torch import distributed

    distributed.init_process_group("gloo")
    total = torch.tensor(distributed.get_rank() + 1)
    distributed.all_reduce(total)
    print(f"rank {distributed.get_rank()} has the sum {total.item()}")
    distributed.barrier()


client = TrainingClient(config_file=sys.argv[1], namespace=sys.argv[2])
client.create_job(
    name="sum", train_func=add_ranks, num_workers=2, num_procs_per_worker=1, base_image="unused"
)
job = client.wait_for_job_conditions("sum", wait_timeout=300, polling_interval=1)
seen = {
    "succeeded": client.is_job_succeeded("sum"),
    "conditions": [each.type for each in job.status.conditions],
    "jobs": [each.metadata.name for each in client.list_jobs()],
    "master": client.get_job_logs("sum", verbose=True)[0],
    "workers": client.get_job_logs("sum", is_master=False, replica_type="worker", replica_index=0)[0],
}
client.delete_job("sum")
print(json.dumps(seen))
