"""The manual's commands and programs, as a reader would paste them."""

import os
import re
import shutil

import pytest
import yaml

from gangline.model.resources import SERVICE_ACCOUNT
from gangline.sandbox import NodeSpec, read_nodes, sandbox
from tests.builders import group, ray_cluster
from tests.e2e.harness import Space, gangline, installed
from tests.e2e.manual import BLOCKS, LAB, ROOT, block, replay, transcripts, typed
from tests.kinds.pods.owners import split
from tests.space import eventually

pytestmark = pytest.mark.load_sensitive

FIRST_JOB = block("first-job", "gangline run")
KEEPING = block("first-job", "gangline down")
TO_THE_LAB = block("first-job", "cd examples/lab")
TWO_TEAMS = block("queues", "gangline run")
TEAMS = block("install", "--teams")
AUTOSCALING = block("ray", "gangline run")
TOKEN = block("ray", "RAY_AUTH_TOKEN")
PYTHON = block("python", "Cluster.local")
RULE = block("labels", "NodeLabels(")
RULE_FOR_RAY = block("ray", "NodeLabels(")
INSTALL = block("install", "--image IMAGE")
MORE_KINDS = block("access", "--allow-kind")
SIMULATE = block("simulate", "gangline simulate")
A_COMMAND = block("researchers", "gangline run")
ELSEWHERE = [
    block("install", "helm install"),  # test_helm
    block("install", "helm upgrade"),  # test_helm
    block("researchers", "ray.init("),  # real_ray/test_launching
    block("serving", "gangline run"),  # real_ray/test_serving
    block("serving", "RayService("),  # real_ray/test_serving
    block("training", "gangline run"),  # test_training_example
    block("jobsets", "gangline run"),  # test_job_sets
    block("jobsets", "--runtimes"),  # test_job_sets
    block("gang-schedulers", "gangline controller"),  # test_gang_schedulers
    block("testing", "tests.faults"),  # test_simulation, with fewer histories
    block("clusters", "manifests --worker"),  # real_ray/test_dispatch
    block("clusters", "create secret"),  # real_ray/test_dispatch
    block("testing", "make test-nodes"),  # It needs root, and is run by itself.
]


def test_no_block_of_commands_goes_untried():
    tried = [*ELSEWHERE, *(value for name, value in globals().items() if name.isupper())]
    assert [text for _, language, text in BLOCKS if language in ("sh", "python") and text not in tried] == []
    replayed = {"why", "time", "nodes", "sharing", "training", "researchers", "jobsets"}
    assert {page for page, language, _ in BLOCKS if language == "console"} == replayed


@pytest.fixture
async def lab():
    nodes = read_nodes(LAB / "nodes.yaml")
    async with installed(nodes, policies={"mutating": "v1beta1"}, workdir=LAB) as cluster:
        await cluster.controller.start()
        yield cluster


@pytest.mark.no_ray
@pytest.mark.parametrize("pages", ["why", "sharing", "training", "researchers jobsets"])
async def test_a_guides_commands_print_what_it_shows(lab, pages):
    await replay(lab.box, *(text for page in pages.split() for text in transcripts(page)))


@pytest.mark.no_ray
async def test_estimates_a_hold_backfill_and_a_reservation_go_as_shown(lab):
    estimate, question, *once_overdue = transcripts("time")
    [in_the_readme] = re.findall(r"```console\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    assert in_the_readme in estimate
    await replay(lab.box, estimate, question)
    await lab.controller.start("--patience", "1")
    await replay(lab.box, *once_overdue, *transcripts("nodes"))


@pytest.mark.no_ray
async def test_the_lab_has_its_nodes_and_kubectl(tmp_path):
    try:
        out, _ = await typed(f"{TO_THE_LAB}kubectl get nodes -o name", XDG_STATE_HOME=tmp_path)
    finally:
        await typed("gangline down || true", XDG_STATE_HOME=tmp_path)
    assert out.split() == ["node/gpu-1", "node/gpu-2"]


@pytest.mark.quick
async def test_the_first_job_computes_on_a_head_and_two_workers():
    out, err = await typed(FIRST_JOB)
    throwers = re.findall(r"-(head|worker)-\w{5}: [\d,]+ of 1,000,000 darts hit", out)
    assert (throwers, "pi is about 3.14" in out) == (["head", "worker", "worker"], True)
    assert (err.count("images are not pulled"), "first-job: placed: 4 pods" in err) == (1, True)


async def test_a_command_runs_on_ray_from_a_folder_too_large_for_a_config_map(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "data").write_bytes(os.urandom(2**20))
    out, err = await typed(A_COMMAND, cwd=tmp_path)
    assert ("pi is about 3.14" in out, "placed: 4 pods" in err) == (True, True)


async def test_a_sandbox_is_kept_used_and_ended(tmp_path):
    try:
        out, err = await typed(KEEPING, XDG_STATE_HOME=tmp_path)
    finally:
        await typed("gangline down || true", XDG_STATE_HOME=tmp_path)
    assert "pi is about 3.14" in out
    assert err.endswith("The sandbox has ended.\n")


async def test_two_teams_borrow_fall_back_and_wait():
    out, err = await typed(TWO_TEAMS)
    assert "serve | ran on 2 x A100" in out
    assert "train | ran on 4 x T4" in out
    assert "tune: waiting: Needs more quota than ClusterQueue research has" in err
    assert "tune | ran on 2 x " in out


@pytest.mark.no_ray
async def test_the_queue_file_keeps_teams_apart_and_takes_back_what_it_lends(space):
    await space.nodes(gpus=8, cpus=32, memory="128Gi")
    admin = "--kubeconfig", space.cluster.box.kubeconfig
    assert (await gangline("submit", ROOT / "examples/queues.yaml", *admin))[0] == 0
    jobs = {"vision": 6, "nlp": 4}
    try:
        for team, gpus in jobs.items():
            job = yaml.safe_dump(ray_cluster("ray", group(gpus=gpus), queue="gpus"))
            code, _, err = await gangline("submit", "-", "-n", team, *admin, stdin=job)
            assert (code, "ray: is up" in err) == (0, True), err
        assert "Preempted" in (await gangline("why", "ray", "-n", "vision", *admin))[1]
    finally:
        for team in jobs:
            await gangline("cancel", "ray", "-n", team, *admin)


@pytest.mark.no_ray
async def test_the_teams_file_gives_each_team_a_queue_in_which_a_pod_waits(tmp_path):
    teams = yaml.safe_load(block("sharing", "pools:"))
    assert teams == yaml.safe_load((LAB / "teams.yaml").read_text())
    teams["teams"] |= yaml.safe_load(block("sharing", "maxRunTime"))
    (tmp_path / "teams.yaml").write_text(yaml.safe_dump(teams))
    assert (await gangline("manifests", "--teams", tmp_path / "teams.yaml"))[0] == 0
    nodes = [NodeSpec("gpu", gpus=8, labels={"gpu_type": "A100"}, simulated=True)]
    async with installed(nodes) as cluster:
        await cluster.controller.start()
        await typed(TEAMS, box=cluster.box)
        await cluster.create(
            yaml.safe_load(block("queues", "kind: QueuePolicy")) | {"metadata": {"name": "more"}}
        )
        students = Space(cluster, "students")
        pod = yaml.safe_load(block("pods", "kind: Pod"))
        await eventually(lambda: students.list(SERVICE_ACCOUNT))
        pods = [
            await students.apply(pod | {"metadata": {"name": f"notebook-{number}"}}) for number in range(5)
        ]
        await students.waits(pods[4], "lets one user hold 4 nvidia.com/gpu")
        await split(students, 4, 1)


async def test_the_autoscaling_example_gets_its_workers():
    out, _ = await typed(AUTOSCALING)
    assert re.search("6 tasks ran on [12] workers", out), out


async def test_the_python_page_runs_a_script_that_travels_with_its_job(tmp_path):
    (tmp_path / "train.py").write_text("import ray; ray.init(); print('nodes:', len(ray.nodes()))")
    (tmp_path / "submit.py").write_text(PYTHON)
    out, _ = await typed("python submit.py", cwd=tmp_path)
    assert re.search(r"^nodes: [23]$", out, re.MULTILINE), out


def test_the_label_rules_give_an_annotation_and_rays_options():
    class MyActor:
        options = staticmethod(lambda **options: type("Asked", (), {"remote": staticmethod(lambda: options)}))

    names = {"MyActor": MyActor}
    exec(RULE, names)
    assert '"hard": [{"gpu_type": "A100"}, {"gpu_type": "in(T4,L4)"}]' in str(names["rule"])
    exec(RULE_FOR_RAY, names)
    assert names["actor"].keys() == {"label_selector", "fallback_strategy"}


@pytest.mark.no_ray
async def test_rays_cluster_gets_its_pods_and_a_token_that_its_user_can_read(space):
    await space.nodes(gpus=2, cpus=16)
    await space.running(await space.apply(yaml.safe_load(block("ray", "kind: RayCluster"))), 3)
    script, user = f"{TOKEN}\nprintenv RAY_AUTH_TOKEN", await space.user("edit")
    out, _ = await typed(script, box=space.cluster.box, KUBECONFIG=user)
    assert re.fullmatch(r"[0-9a-f]{64}\n", out)


@pytest.mark.no_ray
async def test_the_install_passes_the_doctor_and_takes_more_kinds():
    async with sandbox() as box:
        code, out, _ = await gangline("doctor", "--kubeconfig", box.kubeconfig)
        assert (code, out.splitlines()[::2]) == (1, ["problem: Gangline is not installed."])
        out, _ = await typed(INSTALL, box=box)
        assert out.endswith("Nothing is amiss.\n")
        out, _ = await typed(MORE_KINDS, box=box)
        assert "clusterrole.rbac.authorization.k8s.io/gangline-controller configured" in out


@pytest.mark.no_ray
async def test_a_trace_is_replayed_into_a_table_and_a_page(tmp_path):
    out, _ = await typed(SIMULATE, cwd=tmp_path)
    assert out.startswith("3 jobs on 2 nodes with 16 GPUs.")
    assert "<svg" in (tmp_path / "report.html").read_text()


def test_the_sandboxs_nodes_are_read(tmp_path):
    (tmp_path / "nodes.yaml").write_text(block("sandbox", "nodes:"))
    assert [(each.count, each.gpus) for each in read_nodes(tmp_path / "nodes.yaml")] == [(2, 0), (4, 8)]
