"""The images that nodes hold, since none can be pulled. Gangline's is built from the Dockerfile as it is."""

import json
import shutil
import subprocess

from gangline.install import IMAGE
from tests.nodes.downloads import ROOT

_LIBRARY = "docker.io/library/"
PYTHON = f"{_LIBRARY}python:3.12-slim"
"""Not Docker's own, but the same Python at the same place, on Debian's C library."""
PAUSE = f"{_LIBRARY}pause:test"
RAY = f"{_LIBRARY}ray:test"
_GANGLINE = _LIBRARY + IMAGE

_RECIPES = {
    PYTHON: """
        FROM scratch
        COPY base /
        COPY python /usr/local
        RUN ["/usr/bin/busybox", "--install", "-s", "/usr/bin"]
        RUN mkdir -m 1777 -p /tmp && mkdir -p /root && echo root:x:0:0::/root:/bin/sh > /etc/passwd
        RUN printf '[global]\\nno-index = true\\nfind-links = /wheels\\n' > /etc/pip.conf
        ENV PATH=/usr/local/bin:/usr/bin LANG=C.UTF-8
    """,
    PAUSE: """
        FROM scratch
        COPY base/usr/bin/busybox /
        ENTRYPOINT ["/busybox", "sleep", "inf"]
    """,
    # Without that file, a head asks cloud metadata addresses at every start.
    RAY: f"""
        FROM {PYTHON}
        RUN python -m pip install --no-cache-dir 'ray[serve]'
        RUN echo '{{}}' > /root/ray_bootstrap_config.yaml
        ENV RAY_USAGE_STATS_ENABLED=0
        WORKDIR /work
        COPY examples examples
        COPY programs/model.py .
    """,
}


def build_images(downloads, folder):
    """Returns an archive of each."""
    context = folder / "context"
    context.mkdir(parents=True)
    for source in (
        downloads / "base",
        downloads / "python",
        ROOT / "examples",
        ROOT / "tests/e2e/real_ray/programs",
    ):
        shutil.copytree(source, context / source.name, symlinks=True)
    policy = folder / "policy.json"
    policy.write_text(json.dumps({"default": [{"type": "insecureAcceptAnything"}]}))

    def buildah(verb, *words):
        store = f"--root={folder}/store", f"--runroot={folder}/run", "--storage-driver=overlay"
        command = ["buildah", *store, verb, f"--signature-policy={policy}", *words]
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        assert done.returncode == 0, done.stdout

    def build(image, recipe, context):
        offline = "--pull-never", f"--volume={downloads}/wheels:/wheels:ro"
        buildah("build", "--isolation=chroot", *offline, f"--tag={image}", f"--file={recipe}", context)

    for image, text in _RECIPES.items():
        (recipe := folder / "Containerfile").write_text(text)
        build(image, recipe, context)
    build(_GANGLINE, ROOT / "Dockerfile", ROOT)
    archives = {image: folder / f"{number}.tar" for number, image in enumerate([*_RECIPES, _GANGLINE])}
    for image, archive in archives.items():
        buildah("push", image, f"docker-archive:{archive}:{image}")
    return list(archives.values())
