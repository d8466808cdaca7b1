"""Answers with its config's word and its cluster's name. Each replica takes a GPU."""

import asyncio
import os

from ray import serve


@serve.deployment(ray_actor_options={"num_gpus": 1, "num_cpus": 0})
class Model:
    def reconfigure(self, config):
        self.word = config["word"]

    async def __call__(self, request):
        await asyncio.sleep(float(request.query_params.get("seconds", 0)))
        return f"{self.word} {os.environ['RAY_CLUSTER_NAME']}"


app = Model.bind()
