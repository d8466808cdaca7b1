import os
import re
from datetime import timedelta

import pytest
import yaml

import gangline
from gangline import Command, In, NodeLabels, PyTorchJob, RayCluster, RayJob, RayService


def worker(job):
    return job.manifests()[-1]["spec"]["rayClusterSpec"]["workerGroupSpecs"][0]["template"]


def test_every_public_name_is_there():
    assert [getattr(gangline, name).__name__ for name in gangline.__all__] == gangline.__all__


def test_a_ray_job_carries_all_that_it_was_given():
    rule = NodeLabels([{"gpu_type": In("A100")}, {"gpu_type": In("T4")}])
    job = RayJob(
        "python train.py",
        name="train",
        workers=4,
        gpus=2,
        queue="research",
        priority="high",
        node_labels=rule,
        env={"RATE": 0.1, "TEXT": "$(HOME)"},
        secrets=["tokens"],
        volumes={"data": "/data"},
        shared_memory="2Gi",
        retries=2,
        time_limit=timedelta(hours=1),
    )
    [manifest] = yaml.safe_load_all(job.to_yaml())
    spec, template = manifest["spec"], worker(job)
    [container] = template["spec"]["containers"]

    assert manifest["metadata"]["labels"] == {
        "kueue.x-k8s.io/queue-name": "research",
        "kueue.x-k8s.io/priority-class": "high",
    }
    assert (spec["backoffLimit"], spec["activeDeadlineSeconds"], spec["shutdownAfterJobFinishes"]) == (
        2,
        3600,
        True,
    )
    assert container["resources"] == {"limits": {"cpu": "4", "memory": "16Gi", "nvidia.com/gpu": 2}}
    assert container["env"] == [{"name": "RATE", "value": "0.1"}, {"name": "TEXT", "value": "$$(HOME)"}]
    assert container["envFrom"] == [{"secretRef": {"name": "tokens"}}]
    assert [each["mountPath"] for each in container["volumeMounts"]] == ["/data", "/dev/shm"]
    assert template["metadata"]["annotations"] == {"gangline.dev/node-labels": str(rule)}
    head = spec["rayClusterSpec"]["headGroupSpec"]["template"]
    assert "metadata" not in head
    assert "nvidia.com/gpu" not in str(head)


def test_max_workers_turns_the_autoscaler_on():
    spec = RayCluster(workers=0, max_workers=8).manifests()[0]["spec"]
    assert spec["enableInTreeAutoscaling"]
    assert {"replicas": 0, "minReplicas": 0, "maxReplicas": 8}.items() <= spec["workerGroupSpecs"][0].items()


def test_a_pytorch_job_has_a_master_unless_it_is_elastic():
    fixed, elastic = (
        PyTorchJob("train.py --name 'a b'", workers=3, gpus=8, min_workers=least).manifests()[0]["spec"]
        for least in (None, 2)
    )
    assert {role: each["replicas"] for role, each in fixed["pytorchReplicaSpecs"].items()} == {
        "Master": 1,
        "Worker": 2,
    }
    assert fixed["pytorchReplicaSpecs"]["Master"]["template"]["spec"]["containers"][0]["command"] == [
        "torchrun",
        "train.py",
        "--name",
        "a b",
    ]
    assert fixed["nprocPerNode"] == "8"
    assert (list(elastic["pytorchReplicaSpecs"]), elastic["elasticPolicy"]["minReplicas"]) == (["Worker"], 2)


def test_a_pod_template_merges_by_name_and_adds_the_rest():
    override = {
        "spec": {
            "tolerations": [{"key": "gpu"}],
            "containers": [{"env": [{"name": "A", "value": "2"}]}, {"name": "side", "image": "x"}],
        }
    }
    spec = worker(RayJob("true", env={"A": 1, "B": 1}, pod_template=override))["spec"]
    assert spec["tolerations"] == [{"key": "gpu"}]
    assert [each["name"] for each in spec["containers"]] == ["ray", "side"]
    assert spec["containers"][0]["env"] == [{"name": "A", "value": "2"}, {"name": "B", "value": "1"}]


@pytest.mark.parametrize(
    ("builder", "arguments", "problem"),
    [
        (RayJob, {"name": "My Job"}, "name: 'My Job' must be"),
        (Command, {"name": "lr_0.001"}, "as 'lr-0-001' is"),
        (RayJob, {"memory": "16"}, "memory: '16' is less than a mebibyte"),
        (RayJob, {"memory": "16GB"}, "memory: '16GB' is not an amount"),
        (RayJob, {"gpus": 0.5}, "gpus: 0.5 is not a whole number"),
        (RayJob, {"workers": 3, "max_workers": 2}, "max_workers: 2 is not a whole number of at least 3"),
        (RayJob, {"time_limit": "soon"}, "time_limit: 'soon' is not a duration"),
        (RayJob, {"time_limit": 0}, "time_limit: 0 is not a number of seconds"),
        (Command, {"time_limit": "30"}, "could be read in two ways"),
        (Command, {"grace": "4:30"}, "grace: '4:30' could be read in two ways"),
        (RayJob, {"secrets": "tokens"}, "secrets: give a list"),
        (PyTorchJob, {"workers": 0}, "workers: 0 is not a whole number of at least 1"),
        (Command, {"labels": {"lr": "1e-3 "}}, "labels: lr='1e-3 ' is not a label"),
        (Command, {"volumes": {"data": "data"}}, "volumes: 'data' must begin with /"),
        (Command, {"log_dir": "/logs"}, "log_dir: '/logs' is on no claim"),
        (Command, {"env": ["A=b"]}, "env: give a dictionary"),
        (Command, {"node_labels": {"a": "b"}}, "as NodeLabels({'a': 'b'})"),
        (Command, {"array": [1, "x"]}, "array: 'x' is not a whole number"),
        (Command, {"pip": "numpy"}, "Give a requirements file, or a list of packages"),
        (Command, {"array": "0-19%0"}, "array: '0-19%0' must have a number of tasks"),
        (Command, {"array": "9-3"}, "array: 9-3 holds no index"),
        (Command, {"array": "0-999999"}, "at most 10,000 tasks"),
        (Command, {"array": "0-3", "name": "a" * 41}, "at most 40"),
    ],
)
def test_a_mistake_is_refused_at_once_and_names_its_argument(builder, arguments, problem):
    with pytest.raises(ValueError, match=re.escape(problem)):
        builder("true", **arguments)


def test_a_script_is_what_follows_torchrun():
    with pytest.raises(ValueError, match="script: give what would follow torchrun"):
        PyTorchJob("python train.py")


@pytest.mark.parametrize(
    ("given", "seconds"),
    [
        ("4h", 14400),
        ("1H 30min", 5400),
        ("1.5h", 5400),
        ("90s", 90),
        ("04:00:00", 14400),
        ("2-12", 216000),
        (60, 60),
    ],
)
def test_a_duration_is_read_as_people_and_slurm_write_it(given, seconds):
    assert Command("true", time_limit=given).manifests()[-1]["spec"]["activeDeadlineSeconds"] == seconds


@pytest.mark.parametrize("text", ["1e-3", "y", "N", "0o17", "0x1F", "1_000", ".5", "+1", "no", "~", "12:30"])
def test_text_that_kubectl_would_read_as_something_else_is_quoted(text):
    assert f"value: '{text}'" in PyTorchJob("train.py", env={"A": text}).to_yaml()


def test_one_worker_is_a_batch_job_and_several_are_a_pytorch_job():
    words = ["python", "train.py", "$(HOME)", "a b", ""]
    alone, several = (Command(words, workers=n, gpus=8, working_dir=None).manifests()[-1] for n in (1, 2))
    assert (alone["kind"], alone["spec"]["suspend"], several["kind"]) == ("Job", True, "PyTorchJob")
    assert alone["metadata"]["labels"] == {"kueue.x-k8s.io/queue-name": ""}
    assert alone["metadata"]["name"].startswith("train-")
    [main] = alone["spec"]["template"]["spec"]["containers"]
    assert main["command"] == ["python", "train.py", "$$(HOME)", "a b", ""]
    assert main["resources"]["limits"] == {"cpu": "16", "memory": "64Gi", "nvidia.com/gpu": 8}
    assert not main["image"].endswith(":latest")
    # One process in each pod, so WORLD_SIZE must not count GPUs.
    assert several["spec"]["nprocPerNode"] == "auto"
    assert Command("torchrun t.py", workers=2, gpus=8).manifests()[-1]["spec"]["nprocPerNode"] == "8"


def test_a_claim_that_serves_for_everything_is_one_volume(tmp_path):
    (tmp_path / "data.bin").write_bytes(os.urandom(2**20))
    job = Command("true", volumes={"work": "/work"}, stage="work", log_dir="/work/logs")
    with pytest.warns(UserWarning, match="only submit puts it"):
        [_, made] = job.manifests()
    claims = [each for each in made["spec"]["template"]["spec"]["volumes"] if "persistentVolumeClaim" in each]
    assert (len(claims), made["metadata"]["annotations"]) == (1, {"gangline.dev/log-dir": "work:/logs"})


@pytest.mark.parametrize("builder", [Command, PyTorchJob, RayJob])
def test_any_job_that_ends_can_be_an_array(builder):
    array = builder("train.py", name="a", array="0-19%3", queue="team", labels={"k": "v"}).manifests()[-1]
    assert (array["kind"], array["spec"]["indexes"], array["spec"]["parallelism"]) == ("JobArray", "0-19", 3)
    assert array["metadata"]["labels"] == {"k": "v", "kueue.x-k8s.io/queue-name": "team"}
    assert array["spec"]["template"]["kind"] == builder("train.py").manifests()[-1]["kind"]


def test_a_service_has_one_application_and_the_folder_that_holds_it(tmp_path):
    (tmp_path / "model.py").write_text("app = None")
    options = {"Model": {"num_replicas": 2}}
    service = RayService("model:app", gpus=1, working_dir=tmp_path, deployments=options, stop_first=True)
    files, manifest = service.manifests()
    [application] = yaml.safe_load(manifest["spec"]["serveConfigV2"])["applications"]
    assert (application["import_path"], application["deployments"]) == (
        "model:app",
        [{"name": "Model", "num_replicas": 2}],
    )
    assert ("folder.tar.gz" in files["binaryData"], manifest["metadata"]["annotations"]) == (
        True,
        {"gangline.dev/upgrade": "stop-first"},
    )


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"app": "model.py"}, "is not MODULE:NAME"),
        ({"app": "model.py:app"}, "is not MODULE:NAME"),
        ({"route_prefix": "v1"}, "must begin with /"),
        ({"deployments": ["Model"]}, "by its name"),
        ({"args": {"model": object()}}, "plain data"),
    ],
)
def test_a_wrong_service_is_refused_at_once(given, words):
    with pytest.raises(gangline.GanglineError, match=words):
        RayService(**{"app": "model:app", **given})
