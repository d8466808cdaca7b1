"""Each framework's pods, validation and success rule, against what Kubeflow's operator gives."""

import json
from collections import defaultdict
from types import SimpleNamespace

import pytest

from gangline.kinds.training import TRAINING_JOBS
from gangline.kinds.training.frameworks import Jax, Paddle, XGBoost
from gangline.kinds.training.pytorch import PyTorch
from gangline.kinds.training.tensorflow import TensorFlow
from gangline.lifecycle.job import Job
from gangline.lifecycle.pod_sets import PodIdentity
from gangline.lifecycle.world import Settings
from gangline.model.errors import Invalid
from gangline.model.objects import Object, read
from tests.builders import table
from tests.kinds.training.jobs import LABEL, elastic, pytorch, training, variables

KINDS = {each.resource.kind: each for each in TRAINING_JOBS}
PATIENT = "timeout=1800,join_timeout=1800,read_timeout=1800"
RUNS = {each.kind: each for each in (PyTorch, TensorFlow, XGBoost, Jax, Paddle)}


def stored(manifest, **settings):
    metadata = {**manifest["metadata"], "namespace": "ns", "uid": "uid"}
    world = SimpleNamespace(settings=Settings(**settings))
    job = read({**manifest, "metadata": metadata}, Object)
    return Job(KINDS[manifest["kind"]].resource, job, "uid", world)


def pods(manifest, **settings):
    made = {}
    for pod_set in KINDS[manifest["kind"]].pod_sets(stored(manifest, **settings)):
        for index in range(pod_set.count):
            identity = PodIdentity(index, 1, 1, attempt=3)
            name, pod = pod_set.maker.name(identity), pod_set.maker.template(identity)
            made[name] = {**pod, "metadata": pod_set.pods.metadata(name, pod["metadata"])}
    return made


def tf(**options):
    return training("TFJob", **options)


def paddle(**options):
    return training("PaddleJob", **options)


def xgboost(**options):
    return training("XGBoostJob", **options)


def jax(**options):
    return training("JAXJob", **options)


@table(
    ("job", "names", "port", "policy"),
    {
        "PyTorch": (pytorch(workers=1), "master-0 worker-0", ("pytorchjob-port", 23456), "OnFailure"),
        "elastic": (elastic(workers=2), "worker-0 worker-1", ("pytorchjob-port", 23456), "OnFailure"),
        "TF": (tf(PS=1, Chief=1, Evaluator=1), "chief-0 ps-0 evaluator-0", ("tfjob-port", 2222), "Never"),
        "TF with no chief": (tf(PS=1, Worker=1), "worker-0 ps-0", ("tfjob-port", 2222), "Never"),
        "TF with its own type": (tf(Reader=1, worker=1), "worker-0 reader-0", ("tfjob-port", 2222), "Never"),
        "XGBoost": (xgboost(Master=1, Worker=1), "master-0 worker-0", ("xgboostjob-port", 9999), "Never"),
        "JAX": (jax(Worker=2, restart="ExitCode"), "worker-0 worker-1", ("jaxjob-port", 6666), "Never"),
        "Paddle": (paddle(Master=1, Worker=1), "master-0 worker-0", ("master", 36543), "OnFailure"),
    },
)
def test_pods_have_kubeflows_names_labels_and_defaults_and_the_first_leads(job, names, port, policy):
    made = pods(job)
    assert list(made) == [f"j-{each}" for each in names.split()]
    for place, (name, pod) in enumerate(made.items()):
        _, replica_type, index = name.split("-")
        assert pod["metadata"]["labels"] == {
            "gangline.dev/job-uid": "uid",
            LABEL + "operator-name": f"{job['kind'].lower()}-controller",
            LABEL + "job-name": "j",
            LABEL + "replica-type": replica_type,
            LABEL + "replica-index": index,
            **({} if place else {LABEL + "job-role": "master"}),
        }
        assert pod["spec"]["containers"][0]["ports"] == [{"name": port[0], "containerPort": port[1]}]
        assert (pod["spec"]["restartPolicy"], pod["spec"].get("initContainers")) == (policy, None)


def spelt(text):
    return dict(each.split("=", 1) for each in text.split())


TORCH_MASTER = "MASTER_ADDR=j-master-0 PET_MASTER_ADDR=j-master-0 MASTER_PORT=23456 PET_MASTER_PORT=23456"
RENDEZVOUS = {
    "nProcPerNode": 2,
    "rdzvBackend": "etcd",
    "rdzvHost": "store",
    "rdzvPort": 2379,
    "rdzvId": "id",
    "maxRestarts": 0,
    "rdzvConf": [{"key": "a", "value": "1"}, {"key": "b", "value": "2"}],
    "standalone": True,
}
UNSHARED = "TORCH_DISABLE_SHARE_RDZV_TCP_STORE=1"
C10D = f"{UNSHARED} PET_NPROC_PER_NODE=auto PET_RDZV_BACKEND=c10d PET_RDZV_ENDPOINT=j-worker-0:23456"
OWN_ADDRESS = {"POD_IP_DUMMY": {"fieldRef": {"fieldPath": "status.podIP"}}}
PADDLE = "PADDLE_JOB_ID=j PADDLE_NNODES=3 PADDLE_MASTER"


@table(
    ("job", "pod", "expected"),
    {
        "PyTorch's master": (
            pytorch(),
            "master-0",
            spelt(f"{TORCH_MASTER} RANK=0 PET_NODE_RANK=0 WORLD_SIZE=3 PET_NNODES=3 PET_NPROC_PER_NODE=auto"),
        ),
        "PyTorch's worker": (
            pytorch(spec={"nprocPerNode": "4"}),
            "worker-1",
            spelt(f"{TORCH_MASTER} RANK=2 PET_NODE_RANK=2 WORLD_SIZE=12 PET_NNODES=3 PET_NPROC_PER_NODE=4"),
        ),
        "PyTorch with no master": (
            training("PyTorchJob", Worker=2),
            "worker-1",
            spelt("PET_NNODES=2 PET_NPROC_PER_NODE=auto"),
        ),
        "elastic": (elastic(), "worker-1", spelt(f"{C10D} PET_NNODES=2:8")),
        "elastic with one bound": (elastic(least=None), "worker-0", spelt(f"{C10D} PET_NNODES=8:8")),
        "elastic with no bound": (
            training("PyTorchJob", Worker=3, spec={"elasticPolicy": {}}),
            "worker-0",
            spelt(f"{C10D} PET_NNODES=3:3"),
        ),
        "elastic in full": (
            elastic(policy=RENDEZVOUS),
            "worker-0",
            spelt(
                "PET_NNODES=2:8 PET_NPROC_PER_NODE=2 PET_RDZV_BACKEND=etcd PET_RDZV_ENDPOINT=store:2379 "
                f"PET_RDZV_ID=id PET_MAX_RESTARTS=0 PET_RDZV_CONF={PATIENT},a=1,b=2 "
                f"PET_STANDALONE=1 {UNSHARED}"
            ),
        ),
        "XGBoost alone": (
            xgboost(Master=1),
            "master-0",
            spelt("MASTER_ADDR=j-master-0 MASTER_PORT=9999 WORLD_SIZE=1 RANK=0"),
        ),
        "XGBoost's worker": (
            xgboost(Master=1, Worker=2),
            "worker-1",
            spelt(
                "MASTER_ADDR=j-master-0 MASTER_PORT=9999 WORLD_SIZE=3 RANK=2 "
                "WORKER_PORT=9999 WORKER_ADDRS=j-worker-0,j-worker-1"
            ),
        ),
        "JAX on a port of its own": (
            jax(Worker=2, pod={"container": {"ports": [{"name": "jaxjob-port", "containerPort": 7}]}}),
            "worker-1",
            spelt("COORDINATOR_ADDRESS=j-worker-0 COORDINATOR_PORT=7 NUM_PROCESSES=2 PROCESS_ID=1"),
        ),
        "Paddle's master": (
            paddle(Master=2, Worker=1),
            "master-0",
            OWN_ADDRESS | spelt(f"{PADDLE}=$(POD_IP_DUMMY):36543 PADDLE_SERVER_NUM=1"),
        ),
        "Paddle's second master": (
            paddle(Master=2, Worker=1),
            "master-1",
            spelt(f"{PADDLE}=j-master-0:36543 PADDLE_SERVER_NUM=1"),
        ),
        "Paddle's trainer": (
            paddle(Master=2, Worker=1),
            "worker-0",
            spelt(f"{PADDLE}=j-master-0:36543 PADDLE_TRAINER_NUM=1"),
        ),
        "Paddle's first peer": (
            paddle(Worker=3),
            "worker-0",
            OWN_ADDRESS | spelt(f"{PADDLE}=$(POD_IP_DUMMY):36543"),
        ),
        "Paddle's other peer": (paddle(Worker=3), "worker-2", spelt(f"{PADDLE}=j-worker-0:36543")),
    },
)
def test_the_environment_is_exactly_kubeflows_and_the_attempt(job, pod, expected):
    patient = {"PET_RDZV_CONF": PATIENT} if job["kind"] == "PyTorchJob" else {}
    assert variables(pods(job)[f"j-{pod}"]) == patient | expected | {
        "PYTHONUNBUFFERED": "1",
        "GANGLINE_ATTEMPT": "3",
    }


def test_the_user_may_let_an_elastic_job_share_its_store():
    own = {"name": "TORCH_DISABLE_SHARE_RDZV_TCP_STORE", "value": "0"}
    pod = pods(elastic(pod={"container": {"env": [own]}}))["j-worker-0"]
    assert variables(pod)[own["name"]] == "0"


def test_paddles_own_address_comes_before_the_variable_that_expands_it():
    order = list(variables(pods(paddle(Worker=2))["j-worker-0"]))
    assert order.index("POD_IP_DUMMY") < order.index("PADDLE_MASTER")


def at(*names):
    return [f"j-{each}.ns.svc:2222" for each in names]


DYNAMIC = tf(PS=2, Worker=2, spec={"enableDynamicWorker": True})


@table(
    ("job", "pod", "config"),
    {
        "whole": (
            tf(Chief=1, Worker=2, Evaluator=1, PS=0),
            "worker-1",
            {
                "cluster": {
                    "chief": at("chief-0"),
                    "worker": at("worker-0", "worker-1"),
                    "evaluator": at("evaluator-0"),
                },
                "environment": "cloud",
            },
        ),
        "a dynamic worker": (
            DYNAMIC,
            "worker-1",
            {"cluster": {"worker": {"1": at("worker-1")[0]}, "ps": at("ps-0", "ps-1")}},
        ),
        "its parameter server": (DYNAMIC, "ps-1", {"cluster": {"worker": {}, "ps": at("ps-1")}}),
    },
)
def test_tf_config_names_the_cluster_and_the_task(job, pod, config):
    task = {"type": pod.split("-")[0], "index": 1}
    assert json.loads(variables(pods(job)[f"j-{pod}"])["TF_CONFIG"]) == config | {"task": task}


def test_a_tf_job_of_one_pod_gets_no_tf_config():
    assert variables(pods(tf(Worker=1))["j-worker-0"]) == {"GANGLINE_ATTEMPT": "3"}


def test_tf_addresses_carry_a_cluster_domain_that_is_not_the_usual_one():
    pod = pods(tf(Worker=2), cluster_domain="corp.test")["j-worker-0"]
    assert "j-worker-1.ns.svc.corp.test:2222" in variables(pod)["TF_CONFIG"]


@pytest.mark.parametrize(("job", "told"), [(jax(Worker=2), True), (tf(Worker=2), False)])
def test_other_containers_get_the_environment_except_in_tf(job, told):
    [types] = [value for key, value in job["spec"].items() if key.endswith("ReplicaSpecs")]
    types["Worker"]["template"]["spec"]["containers"].insert(0, {"name": "sidecar", "image": "unused"})
    pod = pods(job)["j-worker-0"]
    assert (variables(pod, 0) == variables(pod, 1), bool(variables(pod, 1))) == (told, True)


def test_the_users_template_is_kept_but_their_rank_and_restart_policy_give_way():
    own = {"env": [{"name": "RANK", "value": "9"}, {"name": "MINE", "value": "x"}]}
    options = {"container": own, "annotations": {"note": "kept"}, "restartPolicy": "Always", "hostIPC": True}
    pod = pods(pytorch(pod=options, restart="Never"))["j-worker-0"]
    assert (variables(pod)["RANK"], variables(pod)["MINE"]) == ("1", "x")
    assert (pod["spec"]["restartPolicy"], pod["spec"]["hostIPC"]) == ("Never", True)
    assert pod["metadata"]["annotations"]["note"] == "kept"


@table(
    ("job", "words"),
    {
        "no replicas": (jax(Worker=0), "spec.jaxReplicaSpecs: needs at least one"),
        "negative replicas": (jax(Worker=-1), "Worker.replicas: must not be negative"),
        "an unknown type": (jax(Master=1), "jaxReplicaSpecs.Master: a JAXJob has only Worker"),
        "a type twice": (jax(Worker=1, worker=1), "Worker is given twice"),
        "a type that is no name": (tf(a_b=1), "tfReplicaSpecs.a_b: must be letters"),
        "no main container": (pytorch(pod={"name": "other"}), "one must be named pytorch"),
        "no image": (pytorch(pod={"container": {"image": ""}}), "containers[0].image: must be given"),
        "a restart policy": (pytorch(restart="Often"), "Master.restartPolicy: must be one of"),
        "two PyTorch masters": (training("PyTorchJob", Master=2), "Master.replicas: must be 1"),
        "no XGBoost master": (xgboost(Worker=2), "Master: there must be exactly one"),
        "a chief and a master": (tf(Chief=1, Master=1), "more than one Chief or Master"),
        "a success policy": (tf(Worker=1, spec={"successPolicy": "Any"}), "spec.successPolicy"),
        "elastic with no worker": (pytorch(workers=0, spec={"elasticPolicy": {}}), "needs a Worker"),
        "crossed bounds": (elastic(least=9), "elasticPolicy.minReplicas"),
        "processes twice": (
            pytorch(spec={"nprocPerNode": "2", "elasticPolicy": {"nProcPerNode": 2}}),
            "nProcPerNode: cannot stand beside",
        ),
        "a clean policy": (pytorch(run={"cleanPodPolicy": "Some"}), "runPolicy.cleanPodPolicy"),
        "a negative limit": (pytorch(run={"backoffLimit": -1}), "backoffLimit: must not be negative"),
        "an unknown manager": (pytorch(run={"managedBy": "example.com/x"}), "runPolicy.managedBy: must be"),
        "a quantity": (
            pytorch(run={"schedulingPolicy": {"minResources": {"cpu": "lots"}}}),
            "schedulingPolicy.minResources.cpu",
        ),
        "a name with a dot": (pytorch("a.b"), "metadata.name: must begin with a letter"),
        "a name too long for worker 10": (pytorch("n" * 54, workers=11), "leave room for 53"),
        "a name too long for the evaluator": (tf(name="n" * 52, Evaluator=1), "leave room for 51"),
    },
)
def test_a_wrong_spec_is_refused_by_its_path(job, words):
    kind = KINDS[job["kind"]]
    assert kind.serves(stored(job).object)
    assert kind.pod_group(stored(job).object).name == job["metadata"]["name"]
    with pytest.raises(Invalid) as refusal:
        pods(job)
    assert words in str(refusal.value)


def test_the_longest_name_fills_a_services_name():
    assert max(map(len, pods(pytorch("n" * 54, workers=10)))) == 63


ALL_WORKERS = {"successPolicy": "AllWorkers"}


@table(
    ("job", "too_few", "enough"),
    {
        "PyTorch's master": (pytorch(), {"Worker": {0, 1}}, {"Master": {0}}),
        "all PyTorch's workers": (training("PyTorchJob", Worker=2), {"Worker": {0}}, {"Worker": {0, 1}}),
        "any elastic worker": (elastic(), {}, {"Worker": {2}}),
        "XGBoost's master": (xgboost(Master=1, Worker=1), {"Worker": {0}}, {"Master": {0}}),
        "all JAX's workers": (jax(Worker=2), {"Worker": {0}}, {"Worker": {0, 1}}),
        "all Paddle's masters": (
            paddle(Master=2, Worker=1),
            {"Master": {0}, "Worker": {0}},
            {"Master": {0, 1}},
        ),
        "all Paddle's peers": (paddle(Worker=2), {"Worker": {0}}, {"Worker": {0, 1}}),
        "TF's chief": (tf(Chief=1, Worker=1, spec=ALL_WORKERS), {"Worker": {0}}, {"Chief": {0}}),
        "TF's master": (tf(Master=1, Worker=1), {"Worker": {0}}, {"Master": {0}}),
        "TF's worker 0": (tf(PS=1, Worker=2), {"Worker": {1}, "PS": {0}}, {"Worker": {0}}),
        "all TF's workers": (tf(PS=1, Worker=2, spec=ALL_WORKERS), {"Worker": {0}}, {"Worker": {0, 1}}),
    },
)
def test_a_job_succeeds_by_its_frameworks_rule(job, too_few, enough):
    run = RUNS[job["kind"]](stored(job))
    assert [run.succeeded(defaultdict(set, each)) for each in (too_few, enough)] == [False, True]


def at_least(count):
    return {"schedulingPolicy": {"minAvailable": count}}


@table(
    ("job", "least"),
    {
        "all": (pytorch(workers=3), [1, 3]),
        "minAvailable, the master included": (pytorch(workers=3, run=at_least(2)), [1, 1]),
        "minAvailable above the size": (pytorch(workers=3, run=at_least(9)), [1, 3]),
        "never no pod": (jax(Worker=3, run=at_least(0)), [1]),
        "minReplicas": (elastic(), [2]),
        "the larger of the two": (elastic(run=at_least(3)), [3]),
    },
)
def test_the_pods_that_a_job_needs_to_start(job, least):
    assert [pod_set.min_count for pod_set in KINDS[job["kind"]].pod_sets(stored(job))] == least
