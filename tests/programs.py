"""Real Helm, Prometheus and nginx, from conda-forge. The servers listen on loopback."""

import asyncio
import contextlib
import json
from pathlib import Path

import aiohttp
import yaml

from gangline.sandbox._folders import cache_folder
from tests.conda import fetched
from tests.e2e.harness import command, free_port
from tests.space import eventually

CHART = Path(__file__).parents[1] / "charts" / "gangline"
HELMS_FOLDERS = {
    f"HELM_{each.upper()}_HOME": cache_folder() / f"helm-{each}" for each in ("cache", "config", "data")
}


async def helm_folder():
    return await fetched("helm", "kubernetes-helm>=4") / "bin"


async def helm(*words, kubeconfig="/dev/null", stdin=None):
    program, settings = (
        await helm_folder() / "helm",
        (f"{key}={value}" for key, value in HELMS_FOLDERS.items()),
    )
    return await command(
        "env", *settings, program, "--kubeconfig", kubeconfig, "-n", "gangline-system", *words, stdin=stdin
    )


async def rendered(values, *words):
    code, out, err = await helm(
        "template", "gangline", CHART, "--values", "-", *words, stdin=json.dumps(values)
    )
    assert code == 0, err
    return list(filter(None, yaml.load_all(out, yaml.CSafeLoader)))


@contextlib.asynccontextmanager
async def _serving(port, folder, *words):
    process = await asyncio.create_subprocess_exec(*words, cwd=folder)

    async def listens():
        with contextlib.suppress(OSError):
            (await asyncio.open_connection("127.0.0.1", port))[1].close()
            return True

    try:
        await eventually(listens)
        yield f"http://127.0.0.1:{port}"
    finally:
        process.kill()
        await process.wait()


@contextlib.asynccontextmanager
async def prometheus(folder, target, rules=None):
    """Its URL. It scrapes one target."""
    (folder / "rules.yml").write_text(json.dumps(rules or {"groups": []}))
    config = {
        "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
        "scrape_configs": [{"job_name": "test", "static_configs": [target]}],
        "rule_files": ["rules.yml"],
    }
    (folder / "prometheus.yml").write_text(json.dumps(config))
    program, port = await fetched("prometheus", "prometheus") / "bin" / "prometheus", free_port()
    async with _serving(port, folder, program, f"--web.listen-address=127.0.0.1:{port}") as url:
        yield url


async def series(url, query):
    async with aiohttp.request("GET", f"{url}/api/v1/query", params={"query": query}) as reply:
        assert reply.status == 200, await reply.text()
        return [(each["metric"], float(each["value"][1])) for each in (await reply.json())["data"]["result"]]


async def nginx_command(config, address, upstream, people):
    """A login proxy. `people` has each user's groups, and every password is the user's name."""
    (users := config.with_name("users")).write_text("".join(f"{name}:{{PLAIN}}{name}\n" for name in people))
    groups = " ".join(f'{name} "{",".join(own)}";' for name, own in people.items())
    paths = " ".join(
        f"{each}_temp_path /tmp;" for each in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    config.write_text(f"""
        daemon off; master_process off; user root; pid /dev/null; events {{}}
        http {{
            access_log off; {paths}
            map $remote_user $groups {{ {groups} }}
            server {{
                listen {address};
                auth_basic Gangline; auth_basic_user_file {users};
                location / {{
                    proxy_pass {upstream};
                    proxy_set_header Host $http_host;
                    proxy_set_header X-Forwarded-Email $remote_user;
                    proxy_set_header X-Forwarded-Groups $groups;
                }}
            }}
        }}""")
    return [str(await fetched("nginx", "nginx") / "sbin" / "nginx"), "-e", "stderr", "-c", str(config)]


@contextlib.asynccontextmanager
async def nginx(folder, port, upstream, people):
    words = await nginx_command(folder / "nginx.conf", f"127.0.0.1:{port}", upstream, people)
    async with _serving(port, folder, *words) as url:
        yield f"{url}/"
