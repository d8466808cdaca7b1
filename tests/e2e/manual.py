"""The manual's blocks of code, to be run as they are typed."""

import os
import re
import sys
from pathlib import Path

from tests.e2e.harness import command
from tests.space import eventually_passes

ROOT = Path(__file__).parents[2]
LAB = ROOT / "examples/lab"
BLOCKS = [
    (page.stem, language, text)
    for page in sorted(ROOT.glob("docs/**/*.md"))
    for language, text in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
]
_ONLY_ASKS = re.compile(r"gangline (why|queue|status|nodes|submit --test-only)\b")
_LEFT_OUT_OR_NARRATED = re.compile(r"…| *[\d.]+s  ")
_TIMES_AND_NODES = re.compile(r"\d{4}-\d\d-\d\dT\S+Z|\b(\d+ ?(min|[smh]))+\b|gpu-\d")


def block(page, words):
    [found] = (text for stem, _, text in BLOCKS if stem == page and words in text)
    return found


def shell(script, box=None, **variables):
    """The words that run it, with `gangline` and `python` on the path, and a sandbox's `kubectl`."""
    folders = [Path(sys.executable).parent, *([box.directory] if box else []), os.environ["PATH"]]
    ours = {"KUBECONFIG": box.kubeconfig, "KUBECACHEDIR": box.directory / "kubectl-cache"} if box else {}
    settings = {"PATH": ":".join(map(str, folders)), "KUBECONFIG": os.devnull, **ours, **variables}
    return "env", *(f"{name}={value}" for name, value in settings.items()), "bash", "-ec", script


async def typed(script, cwd=ROOT, **options):
    """Standard output and standard error of a script that must succeed."""
    code, out, err = await command(*shell(f"set -o pipefail\n{script}", **options), cwd=cwd)
    assert code == 0, out + err
    return out, err


def transcripts(page):
    return [text for stem, language, text in BLOCKS if (stem, language) == (page, "console")]


async def replay(box, *texts):
    """Types each `$` line in the lab, and requires what is shown under it. A question may be repeated."""
    for step in re.split(r"^\$ ", "".join(texts), flags=re.MULTILINE)[1:]:
        script, _, shown = step.partition("\n")

        async def prints_what_is_shown(script=script, shown=shown):
            printed = _lasting("".join(await typed(script, cwd=LAB, box=box)))
            assert [line for line in _lasting(shown) if line not in printed] == [], "\n".join(
                [script, *printed]
            )

        await (
            eventually_passes(prints_what_is_shown, 180)
            if _ONLY_ASKS.match(script)
            else prints_what_is_shown()
        )


def _lasting(output):
    """Its lines, without what differs from run to run."""
    lines = (line for line in output.splitlines() if line and not _LEFT_OUT_OR_NARRATED.match(line))
    return [" ".join(_TIMES_AND_NODES.sub("_", line).split()) for line in lines]
