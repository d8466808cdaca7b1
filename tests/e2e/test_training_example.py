"""examples/pytorch-job.yaml under `gangline run`, with real torchrun and gloo."""

import asyncio
import re
from pathlib import Path

import pytest

from gangline.kube import connect
from gangline.model.resources import POD
from tests.e2e.manual import ROOT, block, shell

pytestmark = pytest.mark.load_sensitive


async def read_until(stream, pattern):
    text = ""
    while not re.search(pattern, text):
        line = await stream.readline()
        assert line, text
        text += line.decode()
    return text


@pytest.mark.quick
async def test_killing_a_worker_restarts_the_gang_which_resumes_and_ends_with_the_same_weights(tmp_path):
    script = block("training", "gangline run").replace("/tmp/checkpoints", str(tmp_path))
    run = await asyncio.create_subprocess_exec(
        *shell(script.replace("gangline run", "exec gangline run")),
        cwd=ROOT,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    try:
        async with asyncio.timeout(360):
            kubeconfig = (await read_until(run.stdout, "KUBECONFIG=")).rpartition("=")[2].strip()
            async with connect(Path(kubeconfig)) as api:
                before = await read_until(run.stdout, "epoch 3:")
                await api.request("DELETE", POD.path("default", "train-worker-1"), {"gracePeriodSeconds": 0})
            after = (await run.communicate())[0].decode()
    finally:
        if run.returncode is None:
            run.kill()
            await run.wait()

    print(before, after)
    assert run.returncode == 0
    assert "attempt 1: 3 ranks start after epoch 0" in before
    resumed = re.search(r"attempt 2: 3 ranks start after epoch (\d+)", after)
    assert 3 <= int(resumed[1]) < 40
    losses = re.findall(r"loss (\S+)", before + after)
    assert float(losses[-1]) < float(losses[0])

    import torch  # It takes seconds, which collecting the other tests should not pay.

    weights = [torch.load(tmp_path / f"weights-{rank}.pt") for rank in range(3)]
    flat = [torch.cat([each.flatten() for each in one.values()]) for one in weights]
    assert [torch.equal(flat[0], each) for each in flat] == [True] * 3
