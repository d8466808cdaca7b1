import json

import pytest

from gangline.model.errors import GanglineError
from gangline.simulate import read_site, read_trace
from tests.builders import flavor, manifest, queue
from tests.scheduling.builders import GPU, table

PLAIN = (
    "name,submitted,duration,gpus,cpus\na,2026-01-02 13:00:00,1234.5,8,0.5\nb,2026-01-13 00:30:00,60,1,2\n"
)


@pytest.fixture
def write(tmp_path):
    def write(content, name="trace.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


def sets(job):
    return [(each.count, dict(each.shape.requests)) for each in job.pod_sets]


def test_every_column_of_the_plain_format(write):
    header = (
        "name,submitted,duration,pods,gpus,cpus,memory,queue,namespace,priority,time_limit,node_labels,owner"
    )
    trace = read_trace(write(f"{header}\nx,5,1:00:01,2,8,500m,4Gi,Q,team,-3,60,zone=a gpu=A|B,me"))
    [job] = trace.jobs
    assert (job.name, job.submitted, job.duration, job.queue, job.namespace) == ("x", 5, 3601, "q", "team")
    assert (job.priority, job.time_limit) == (-3, 60)
    assert sets(job) == [(2, {GPU: 8, "cpu": 500, "memory": 2**32, "pods": 1})]
    assert list(map(str, job.pod_sets[0].shape.constraints.selector)) == ["zone=a", "gpu in(A,B)"]
    assert trace.notes == ("These columns are not used: owner.",)


def dates(first, second):
    return PLAIN.replace("2026-01-02 13:00:00", first).replace("2026-01-13 00:30:00", second)


@table(
    "content",
    {
        "a byte order mark": "\ufeff" + PLAIN,
        "UTF-16 with tabs": PLAIN.replace(",", "\t").encode("utf-16"),
        "Windows' line ends": PLAIN.replace("\n", "\r\n"),
        "semicolons and decimal commas": PLAIN.replace(",", ";").replace(".", ","),
        "thousands": PLAIN.replace("1234.5", '"1,234.5"'),
        "capitals and spaces": PLAIN.replace("submitted,duration,gpus", " Submitted , DURATION,GPUs"),
        "a title and empty rows": 'Jobs, "January\n,,,\n' + PLAIN.replace("\nb", "\n,,,,\n\nb"),
        "the day first": dates("02/01/2026 13:00", "13/01/2026 00:30"),
        "the month first": dates("1/2/26 1:00 PM", "1/13/26 12:30 AM"),
        "dots in dates": dates("02.01.2026 13:00", "13.01.2026 00:30"),
        "months by name": dates("2-Jan-2026 13:00", '"January 13, 2026 0:30"'),
        "zones": dates("2026-01-02T14:00:00+01:00", "2026-01-13T00:30:00Z"),
    },
)
def test_a_file_as_a_spreadsheet_saves_it_gives_the_same_jobs(write, content):
    assert read_trace(write(content, "saved.csv")) == read_trace(write(PLAIN))


HEADER = "submitted,duration,gpus\n"


@table(
    "content, message",
    {
        "not a number": (f"title\n{HEADER}\n0,60,many", "line 4, column gpus: 'many' is not a number"),
        "part of a GPU": (f"{HEADER}0,60,0.5", "line 2, column gpus: '0.5' is not a whole number"),
        "negative": (f"{HEADER}0,-1,1", "line 2, column duration: '-1' is negative"),
        "no number at all": (f"{HEADER}0,nan,1", "line 2, column duration: 'nan' is neither"),
        "empty": (f"{HEADER}0,,1", "line 2, column duration: is empty"),
        "milliseconds": (f"{HEADER}1767225000000,1,1", "too large to be seconds"),
        "hours or minutes": (f"{HEADER}0,1:30,1", "neither seconds nor H:MM:SS"),
        "a bare decimal comma": (f"{HEADER}0,1,5,1", "line 2, column 4: is beyond the header"),
        "day or month": (f"{HEADER}01/02/2026,1,1", "could have the day or the month first"),
        "thousands or decimals": ("submitted;duration;gpus\n0;1.234;1", "could be 1.234 or 1234"),
        "dates among seconds": (f"{HEADER}0,1,1\n2026-01-01,1,1", "line 3, column submitted: is not in sec"),
        "day numbers": (f"{HEADER}46023.5,1,1", "a spreadsheet's day number"),
        "memory without a unit": ("submitted,duration,memory\n0,1,16", "give a unit"),
        "an open quote": (f'{HEADER}0,"1,1\n0,1,1', "line 2: a quotation mark"),
        "a missing column": ("submitted,gpus\n0,1", "has no column duration"),
        "no resource": ("submitted,duration,gpu\n0,1,1", "no column gpus, cpus or memory"),
        "a column twice": ("submitted,duration,gpus,GPUs\n0,1,1,1", "two columns are named gpus"),
        "totals": (f"name,{HEADER}a,0,1,1\nTotal,0,1,1", "line 3, column name: looks like a row of totals"),
        "no rows": (HEADER, "has no rows"),
        "nothing": ("", "has no header"),
        "another encoding": (f"{HEADER}é".encode("cp1252"), "line 2: is not UTF-8"),
    },
)
def test_a_bad_file_is_refused_with_its_place_and_cause(write, content, message):
    with pytest.raises(GanglineError, match=message):
        read_trace(write(content))


def test_elasticflow_jobs_are_split_into_pods_of_eight(write):
    jobs = read_trace(write("job_id,submission_time,duration,num_gpu\na,0,1,2\nb,0,1,32\nc,0,1,12")).jobs
    sizes = [[(count, requests[GPU]) for count, requests in sets(job)] for job in jobs]
    assert sizes == [[(1, 2)], [(4, 8)], [(1, 8), (1, 4)]]


def test_alibaba_pods_take_whole_gpus_of_their_models(write):
    header = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,creation_time,deletion_time,scheduled_time"
    ran, pending = read_trace(write(f"{header}\na,500,1,1,460,T4|G2,10,100,30\nb,500,0,0,0,,10,15,")).jobs
    assert (ran.submitted, ran.duration, ran.gpus, pending.duration, pending.gpus) == (10, 70, 1, 5, 0)
    [node] = read_site(write("sn,cpu_milli,memory_mib,gpu,model\nn,1000,2,2,T4", "nodes.csv")).nodes
    [wanted] = ran.pod_sets[0].shape.constraints.selector
    assert wanted.admits(node.labels[wanted.key])


def record(**changes):
    pod_sets = [{"name": "worker", "count": 2, "requests": {"cpu": "4", GPU: "8"}, "nodes": ["n1", "n2"]}]
    fields = {
        "time": "2026-01-01T00:10:00Z",
        "event": "attempt",
        "namespace": "a",
        "name": "train",
        "uid": "1",
    }
    fields |= {"attempt": 1, "queue": "q", "created": 50.0, "seconds": 900.0, "outcome": "Succeeded"}
    return json.dumps(fields | {"timeLimit": None, "podSets": pod_sets} | changes)


def test_a_jobs_attempts_are_joined_without_those_that_were_preempted(write):
    lines = [
        "Starting.",
        '{"time": "2026-01-01T00:00:00Z", "level": "INFO", "message": "Leading."}',
        record(outcome="Preempted", seconds=500),
        record(attempt=2, outcome="Failed", seconds=10),
        "[pod/gangline] " + record(attempt=3),
        record(attempt=3),
        record(uid="2", outcome="Preempted", seconds=7),
    ]
    first, second = read_trace(write("\n".join(lines))).jobs
    assert (first.submitted, first.duration, first.queue, first.namespace) == (50, 910, "q", "a")
    assert sets(first) == [(2, {"cpu": 4000, GPU: 8, "pods": 1})]
    assert second.duration == 7


@table(
    "line, message",
    {
        "cut short": (record()[:-9], "line 2: "),
        "a wrong field": (record(seconds="long"), "line 2: seconds: "),
        "no attempts": ('{"time": "now"}', "no line of it has"),
    },
)
def test_a_bad_record_is_named_by_its_line(write, line, message):
    with pytest.raises(GanglineError, match=message):
        read_trace(write(f"Starting.\n{line}\n"))


def test_nodes_may_be_a_clusters_own_objects(write):
    def node(name, **spec):
        status = {"allocatable": {GPU: "8"}}
        return {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": name},
            "spec": spec,
            "status": status,
        }

    listed = {"kind": "List", "items": [node("a"), node("b", unschedulable=True)]}
    site = read_site(write(json.dumps(listed), "nodes.json"))
    assert (len(site.nodes), site.gpus) == (2, 8)

    listed["items"][1]["kind"] = "node"
    with pytest.raises(GanglineError, match="node b: only the kind Node"):
        read_site(write(json.dumps(listed), "nodes.json"))


def test_a_queue_file_may_hold_other_kinds_but_no_misspelt_one(write):
    def read_with(*kinds):
        items = [flavor(), *queue("team", 8), *(manifest("v1", kind, "other", {}) for kind in kinds)]
        queues = write(json.dumps({"kind": "List", "items": items}), "queues.json")
        return read_site(write("- {name: gpu, gpus: 8}", "nodes.yaml"), queues)

    site = read_with("ClusterRole", "ResourceQuota", "WorkloadPriorityClass", "RayCluster")
    assert [each.name for each in site.queues.queues] == ["team"]
    for slip, meant in {"Clusterqueue": "ClusterQueue", "ResourceFlavour": "ResourceFlavor"}.items():
        with pytest.raises(GanglineError, match=f"{slip} other: kind: did you mean {meant}"):
            read_with(slip)


def lacking_a_resource():
    cluster_queue, _ = queue("team", 8)
    cluster_queue["spec"]["resourceGroups"][0]["coveredResources"].append("example.com/fpga")
    return cluster_queue


@table(
    "wrong, message",
    {
        "a quota": (lacking_a_resource(), "ClusterQueue team: .* must list exactly the coveredResources"),
        "a flavor": (flavor("odd", nodeLabels=["a"]), "ResourceFlavor odd: spec.nodeLabels: expected"),
    },
)
def test_a_queue_object_that_submit_would_refuse_is_refused_with_its_name(write, wrong, message):
    queues = write(
        json.dumps({"kind": "List", "items": [flavor(), *queue("other", 8), wrong]}), "queues.json"
    )
    with pytest.raises(GanglineError, match=message):
        read_site(write("- {name: gpu, gpus: 8}", "nodes.yaml"), queues)
