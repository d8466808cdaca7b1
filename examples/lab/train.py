"""Stands in for a training script. Under torchrun, its rank 1 fails on the first attempt."""

import os

import torch.distributed as dist

dist.init_process_group("gloo")
attempt = int(os.environ["GANGLINE_ATTEMPT"])
if (attempt, dist.get_rank()) == (1, 1):
    raise ValueError("loss is NaN at step 7")
dist.barrier()
print(f"attempt {attempt} has finished on {dist.get_world_size()} ranks")
dist.destroy_process_group()
