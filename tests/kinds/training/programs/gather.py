"""Each JAX process gives its number, and prints those of all."""

import os

import jax
import numpy as np
from jax.experimental import multihost_utils

jax.config.update("jax_platforms", "cpu")
number = int(os.environ["PROCESS_ID"])
jax.distributed.initialize(
    f"{os.environ['COORDINATOR_ADDRESS']}:{os.environ['COORDINATOR_PORT']}",
    int(os.environ["NUM_PROCESSES"]),
    number,
    cluster_detection_method="deactivate",
)
print("gathered", multihost_utils.process_allgather(np.array(number)).tolist())
