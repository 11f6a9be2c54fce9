"""The chart's output: judged by a real API server, and run as plain processes. No pod is run."""

import os
import re
import secrets
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import httpx
import pytest
import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from serpherd_cli.stack.child import Program
from serpherd_cli.stack.folder import open_folder
from serpherd_cli.stack.programs import install
from serpherd_cli.stack.services import SERVICES
from serpherd_cli.stack.supervisor import Supervisor
from serpherd_core.net.signing import new_secret
from tests.kit.api import Api

pytestmark = [pytest.mark.system, pytest.mark.timeout(400)]

ROOT = Path(__file__).parents[2]
VALUES = ["image=serpherd", "workerImage=serpherd-worker", "workers.replicas=2"]


@pytest.fixture(scope="module")
async def tools():
    return await install({"kubernetes-helm": ">=3", "kubernetes-server": ">=1.30", "etcd": ">=3.4"})


@pytest.fixture
def render(tools, tmp_path):
    def objects(*values, settings=None):
        (file := tmp_path / "values.yaml").write_text(yaml.dump({"settings": settings or {}}))
        command = tools.path("helm"), "template", "rel", ROOT / "deploy/helm", "-f", file
        text = subprocess.check_output([*command, "--set", ",".join([*VALUES, *values])])
        return [each for each in yaml.safe_load_all(text) if each]

    return objects


@asynccontextmanager
async def supervised(path):
    async with open_folder(path) as folder:
        supervisor = Supervisor(folder, lambda: None)
        try:
            yield folder, supervisor
        finally:
            await supervisor.stop("kube-apiserver")
            await supervisor.stop()


@pytest.fixture
async def kubernetes(tools, tmp_path):
    pem, token = serialization.Encoding.PEM, secrets.token_hex(16)
    key = ec.generate_private_key(ec.SECP256R1())
    form = serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    (tmp_path / "key").write_bytes(key.private_bytes(pem, *form))
    (tmp_path / "tokens").write_text(f"{token},admin,1,system:masters\n")
    async with supervised(tmp_path / "data") as (folder, supervisor):
        store, peer = (f"http://127.0.0.1:{folder.port(name)}" for name in ("etcd", "peer"))
        etcd = [tools.path("etcd"), f"--data-dir={tmp_path / 'etcd'}", f"--listen-peer-urls={peer}"]
        etcd += [f"--{kind}-client-urls={store}" for kind in ("listen", "advertise")]
        server = [
            *(tools.path("kube-apiserver"), f"--etcd-servers={store}", f"--cert-dir={tmp_path}"),
            *("--bind-address=127.0.0.1", f"--secure-port={folder.port('api')}"),
            *("--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"),
            *(f"--token-auth-file={tmp_path / 'tokens'}", "--service-account-issuer=test"),
            *(
                f"--service-account-{name}-file={tmp_path / 'key'}"
                for name in ("key", "signing-key")
            ),
        ]
        options = {
            "headers": {"Authorization": f"Bearer {token}"},
            "verify": False,
            "trust_env": False,
        }
        async with httpx.AsyncClient(
            base_url=f"https://127.0.0.1:{folder.port('api')}", **options
        ) as api:

            async def is_ready(_pid):
                (await api.get("/readyz")).raise_for_status()

            await supervisor.start(Program("etcd", etcd, {}, folder.port("etcd")))
            await supervisor.start(
                Program("kube-apiserver", server, {}, folder.port("api"), is_ready)
            )
            yield api


async def test_an_api_server_accepts_it_under_the_strictest_policy(render, kubernetes):
    async def create(item):
        group = "api" if item["apiVersion"] == "v1" else "apis"
        path = f"/{group}/{item['apiVersion']}/namespaces/strict/{item['kind'].lower()}s"
        return await kubernetes.post(path, params={"fieldValidation": "Strict"}, json=item)

    namespace = {"name": "strict", "labels": {"pod-security.kubernetes.io/warn": "restricted"}}
    (await kubernetes.post("/api/v1/namespaces", json={"metadata": namespace})).raise_for_status()
    objects = render(
        *(f"services.{name}.maxReplicas=5" for name in SERVICES), "migration.shard=true"
    )
    for item in objects:
        reply = await create(item)
        assert (reply.status_code, reply.headers.get("warning")) == (201, None), reply.text
    kinds = [item["kind"] for item in objects]
    assert [kinds.count(kind) for kind in ("Deployment", "HorizontalPodAutoscaler", "Job")] == [
        5,
        5,
        2,
    ]
    assert (await create(objects[0] | {"metadata": {"name": "x"}, "typo": 1})).status_code == 400


async def test_each_container_runs_with_its_own_command_and_variables(
    render, fresh_stores, tmp_path, monkeypatch
):
    settings = {"SERPHERD_MAX_WAITING_TASKS": 5_000_000, "SERPHERD_ALLOW_NETWORKS": "127.0.0.1"}
    objects = render("workers.settings.SERPHERD_ALLOW_NETWORKS=127.0.0.1", settings=settings)
    containers = {
        item["metadata"]["name"].removeprefix("rel-"): item["spec"]["template"]["spec"][
            "containers"
        ][0]
        for item in objects
        if "template" in item["spec"]
    }
    secret = fresh_stores.urls.store_env | {"SERPHERD_WORKER_SECRET": new_secret()}
    secret |= {
        f"SERPHERD_{n}": secrets.token_hex(16)
        for n in ("SECRET_KEY", "ADMIN_API_KEY", "ADMIN_PASSWORD")
    }
    (tmp_path / "deploy").symlink_to(ROOT / "deploy")  # as /app in the image
    monkeypatch.chdir(tmp_path)

    async with (
        supervised(tmp_path / "data") as (folder, supervisor),
        httpx.AsyncClient(trust_env=False) as http,
    ):

        def here(text, name):
            """Each Service's or pod's address, as a port on loopback."""
            text = re.sub(
                r"rel-([\w-]+)[\w.-]*:\d+", lambda m: f"127.0.0.1:{folder.port(m[1])}", text
            )
            return {"0.0.0.0": "127.0.0.1"}.get(
                text, re.sub(r"^8[01]00$", str(folder.port(name)), text)
            )

        def program(name, container):
            async def is_ready(_pid):
                for probe in ("livenessProbe", "readinessProbe"):
                    url = (
                        f"http://127.0.0.1:{folder.port(name)}{container[probe]['httpGet']['path']}"
                    )
                    (await http.get(url)).raise_for_status()

            env = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"}
            env |= secret if "envFrom" in container else {}
            for each in container["env"]:
                key = each.get("valueFrom", {}).get("secretKeyRef", {}).get("key")
                env[each["name"]] = secret[key] if key else here(each["value"], name)
            command = [here(word, name) for word in container["command"]]
            return Program(name, command, env, folder.port(name), is_ready)

        migrate, register, worker = map(containers.pop, ("migrate", "register-workers", "worker"))
        await supervisor.run_once(program("migrate", migrate))
        workers = [program(f"worker-{number}", worker) for number in range(2)]
        assert not set(workers[0].env.values()) & set(fresh_stores.urls.store_env.values())
        await supervisor.start(*workers, *(program(*each) for each in containers.items()))
        await supervisor.run_once(program("register", register))

        host = f"127.0.0.1:{folder.port('ingest')}"
        async with Api(f"http://{host}", secret["SERPHERD_ADMIN_API_KEY"]) as api:
            task = await api.anchors(host, "a", url=f"http://{host}/docs")
            assert (task["state"], len(await api.items("/servers"))) == ("completed", 2)


def test_systemd_accepts_the_unit(tmp_path):
    unit = (ROOT / "deploy/serpherd.service").read_text()
    (file := tmp_path / "serpherd.service").write_text(unit.replace("/opt/serpherd", sys.prefix))
    ran = subprocess.run(["systemd-analyze", "verify", file], capture_output=True, text=True)
    assert (ran.returncode, ran.stderr) == (0, "")
