"""The manual's blocks of code, to be run as they are typed."""

import os
import re
import sys
from pathlib import Path

from tests.e2e.harness import command

ROOT = Path(__file__).parents[2]
BLOCKS = [
    (page.stem, language, text)
    for page in sorted(ROOT.glob("docs/*.md"))
    for language, text in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
]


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
