"""What a command line comes to, as far as no cluster is needed."""

import json
import shlex

import pytest
import yaml

from gangline.cli import main


@pytest.fixture
def gangline(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def typed(line):
        monkeypatch.setattr("sys.argv", ["gangline", *shlex.split(line)])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, *capsys.readouterr()

    return typed


def test_options_are_the_builders_and_what_follows_the_dashes_is_the_commands(gangline):
    options = "--gpus 8 --workers 2 --time 4h --grace 5m -l a=b -e A=b=c --node-labels 'g=in(a,b)'"
    _, out, _ = gangline(f"submit -o yaml {options} -- python train.py --gpus 1 -o x -- --help")
    files, job = yaml.safe_load_all(out)
    pod = job["spec"]["pytorchReplicaSpecs"]["Worker"]["template"]
    [main] = pod["spec"]["containers"]
    assert main["command"][-8:] == ["python", "train.py", "--gpus", "1", "-o", "x", "--", "--help"]
    assert (files["kind"], job["metadata"]["labels"]) == ("ConfigMap", {"a": "b"})
    assert (
        job["spec"]["runPolicy"]["activeDeadlineSeconds"],
        pod["spec"]["terminationGracePeriodSeconds"],
    ) == (14400, 305)
    assert {each["name"]: each["value"] for each in main["env"]} == {
        "TORCH_ELASTIC_SHUTDOWN_TIMEOUT": "300",
        "A": "b=c",
    }
    assert "in(a,b)" in pod["metadata"]["annotations"]["gangline.dev/node-labels"]


def test_on_ray_the_words_are_quoted_for_its_shell(gangline):
    _, out, _ = gangline("run --ray --workers 0 --no-working-dir -o json -- python tune.py 'a; b' '$HOME'")
    [job] = json.loads(out)["items"]
    assert shlex.split(job["spec"]["entrypoint"]) == ["python", "tune.py", "a; b", "$HOME"]
    assert (job["metadata"]["name"][:5], "workerGroupSpecs" in job["spec"]["rayClusterSpec"]) == (
        "tune-",
        False,
    )


@pytest.mark.parametrize("joint", ":=")
def test_a_claim_is_mounted_at_the_very_path_that_was_typed(gangline, joint):
    _, out, _ = gangline(f"submit -o yaml --no-working-dir --volume data{joint}/runs/lr=0.1:a -- true")
    [main] = yaml.safe_load(out)["spec"]["template"]["spec"]["containers"]
    assert [each["mountPath"] for each in main["volumeMounts"]] == ["/runs/lr=0.1:a"]


def test_a_file_after_the_dashes_is_still_a_manifest(gangline, tmp_path):
    (tmp_path / "job.yaml").write_text("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}")
    assert yaml.safe_load(gangline("submit -o yaml -- job.yaml")[1])["kind"] == "ConfigMap"


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("submit", "Give manifests, or a command after --"),
        ("submit --", "Give a command after --"),
        ("submit python train.py", "train.py is no manifest"),
        ("submit job.yaml --gpus 1", "--gpus describes a command"),
        ("submit job.yaml -- true", "not both"),
        ("submit --max-workers 2 -- true", "--max-workers needs --ray"),
        ("submit --volume data -- true", "write CLAIM:/PATH"),
        ("submit --pip nosuch.txt -- true", "nosuch.txt: No such file"),
        ("run --volume data:/data -- true", "add --volume data=DIR"),
        ("cancel", "Name the jobs"),
    ],
)
def test_a_slip_is_one_line(gangline, line, problem):
    code, _, err = gangline(line)
    assert (code, len(err.splitlines())) == (1, 1)
    assert problem in err


@pytest.mark.parametrize(
    ("error", "said"),
    [
        (OSError(28, "No space left on device", "/state"), "/state: No space left"),
        (TimeoutError(), "too long"),
    ],
)
def test_trouble_with_the_machine_is_one_line(gangline, monkeypatch, error, said):
    async def fail(**options):
        raise error

    monkeypatch.setattr("gangline.sandbox.start_detached", fail)
    code, _, err = gangline("up")
    assert (code, len(err.splitlines()), said in err) == (1, 1, True)
