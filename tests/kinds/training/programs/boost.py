"""Each XGBoost rank has only its own number as a label, so only a shared model predicts their mean."""

import os
import socket
import time

import numpy as np
import xgboost
from xgboost.tracker import RabitTracker


def address_of(name):
    while True:
        try:
            return socket.gethostbyname(name)
        except socket.gaierror:
            time.sleep(0.2)


master, port = address_of(os.environ["MASTER_ADDR"]), int(os.environ["MASTER_PORT"])
rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
if rank == 0:
    tracker = RabitTracker(n_workers=size, host_ip=master, port=port, sortby="task")
    tracker.start()
with xgboost.collective.CommunicatorContext(
    dmlc_tracker_uri=master, dmlc_tracker_port=port, dmlc_task_id=str(rank), dmlc_retry=30
):
    data = xgboost.DMatrix(np.arange(50.0).reshape(-1, 1), np.full(50, rank), nthread=1)
    model = xgboost.train({"nthread": 1}, data, 5)
    print(f"{xgboost.collective.get_world_size()} ranks predict {model.predict(data).mean():.2f}")
if rank == 0:
    tracker.wait_for()
