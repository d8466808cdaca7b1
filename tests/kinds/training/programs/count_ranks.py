"""Prints the size of each group that it is in, until a file tells all ranks to stop."""

import time
from pathlib import Path

import torch
from torch import distributed

distributed.init_process_group("gloo")
print(f"{distributed.get_world_size()} ranks")
stop = torch.zeros(1)
while not stop:
    time.sleep(0.2)
    stop += Path("stop").exists()
    distributed.all_reduce(stop)
distributed.destroy_process_group()
