"""What operators see of each service."""

import asyncio
import functools
import json
import re
from pathlib import Path

import httpx
import pytest
import yaml

ALERTS = Path(__file__).parents[2] / "deploy" / "alerts.yml"


async def promtool(*args, given=b""):
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        "promtool", *args, stdin=pipe, stdout=pipe, stderr=pipe
    )
    output = b"".join(await process.communicate(given))
    assert process.returncode == 0, output


@pytest.fixture
async def get(stack):
    async with httpx.AsyncClient(trust_env=False) as http:

        async def from_each(path):
            return {
                name: await http.get(url + path) for name, url in stack.info.service_urls.items()
            }

        yield from_each


async def test_every_service_reports_its_health(get):
    assert [name == reply.json()["service"] for name, reply in (await get("/healthz")).items()] == [
        True
    ] * 5
    assert {reply.status_code for reply in (await get("/readyz/")).values()} == {200}


async def test_the_backlog_shows_in_the_metrics(get, user):
    for task in await user.search(*"abc"):
        await user.task(task, waiting="no_server")
    assert 'serpherd_pool_tasks{stage="ready"} 3.0' in (await get("/metrics"))["scheduler"].text


@pytest.mark.system
async def test_promtool_accepts_the_metrics_and_alerts_that_name_real_ones(get):
    pages = [reply.content for reply in (await get("/metrics")).values()]
    for page in pages:
        await promtool("check", "metrics", given=page)
    await promtool("check", "rules", ALERTS)

    offered = set(re.findall(r"# TYPE (\w+)", b"".join(pages).decode()))
    rules = yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]
    used = {name for rule in rules for name in re.findall(r"serpherd_\w+", rule["expr"])}
    assert used
    assert {re.sub("_(count|bucket)$", "", name) for name in used} <= offered


@pytest.mark.system
async def test_logs_are_json_and_name_the_task(user, new_worker, data_dir):
    await new_worker(lambda task: asyncio.sleep(0, {"result_status": -1}))
    (task,) = await user.search("x", wait=30)
    lines = (data_dir / "logs" / "callbacks.log").read_text().splitlines()
    (record,) = [json.loads(line) for line in lines if task["task_id"] in line]
    assert (record["service"], record["event"]) == ("callbacks", "task failed")


async def test_the_asyncapi_document_names_each_event_and_every_reference_resolves(get):
    reply = (await get("/asyncapi.json"))["ingest"]
    document = reply.json()
    assert {"TaskCreated", "CacheHit", "TaskDispatched", "ResultReceived"} <= set(
        document["channels"]
    )
    for path in re.findall(r'"\$ref":"#/([^"]+)"', reply.text):
        assert functools.reduce(dict.get, path.split("/"), document), path
