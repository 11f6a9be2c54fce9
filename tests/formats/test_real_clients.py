"""Other people's clients, each as published, against the real stack."""

import asyncio
import subprocess
import sys
from pathlib import Path

import pytest
from aiohttp import web
from mcp import Client, StdioServerParameters

from tests.formats.engine import results

pytestmark = pytest.mark.system
UV, CLIENTS = Path(sys.executable).with_name("uv"), Path(__file__).with_name("clients")
PAGE = {"outcome": "read", "status": 200, "final_url": "https://blog.example/post"}


@pytest.mark.parametrize("name", ["current", "legacy"])
async def test_they_need_only_another_base_url(name, user, worker, tmp_path):
    python = tmp_path / "bin/python"
    subprocess.run([UV, "venv", "-q", "--python", sys.executable, tmp_path], check=True)
    install = UV, "pip", "install", "-q", "--python", python, "-r", CLIENTS / f"{name}.txt"
    subprocess.run(install, check=True)
    env = {"SERPHERD_URL": user.url, "SERPHERD_API_KEY": user.key}
    env |= {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}  # or it would fetch a list of prices
    env |= {"https_proxy": "http://127.0.0.1:9"}  # so that none can reach its real service
    ran = await asyncio.to_thread(
        subprocess.run, [python, CLIENTS / f"{name}.py"], env=env, capture_output=True, text=True
    )
    assert ran.stdout.endswith("all ran\n"), ran.stderr[-3000:]


async def test_the_mcp_librarys_client_searches_checks_links_and_reads_a_report(user, new_worker):
    async def script(task):
        if "keyword" in task:
            return await results(task)
        found = [{"link": "https://shop.example/tea", "text": "tea", "rel": "nofollow"}]
        links = [{"target": target, "found": found} for target in task["targets"]]
        return {"result_status": 1, "search_data": PAGE | {"backlinks": links}}

    def refuse(task):
        if task.get("device") == "mobile":
            return web.json_response({"detail": "Start it with --flag."}, status=422)
        return None

    await new_worker(script, refuse=refuse, serves=["bing", "backlink"])
    await user.post("/projects", {"name": "Tea", "domain": "shop.example"})
    env = {"SERPHERD_URL": user.url, "SERPHERD_API_KEY": user.key}
    command = ["-m", "serpherd_cli", "mcp", "--timeout", "3"]
    async with Client(StdioServerParameters(command=sys.executable, args=command, env=env)) as mcp:

        async def call(tool, **arguments):
            result = await mcp.call_tool(tool, arguments)
            return result.content[0].text if result.is_error else result.structured_content

        assert len((await mcp.list_tools()).tools) == 4
        found = await call("search", query="tea", results=3)
        assert [hit["link"] for hit in found["organic"]][2:] == ["https://bing.example/3"]
        page = await call("check_links", page="blog.example/post", targets=["shop.example"])
        assert page["backlinks"][0]["found"][0]["rel"] == "nofollow"
        (project,) = (await call("list_projects"))["projects"]
        assert (await call("project_report", project_id=project["id"]))["domain"] == "shop.example"

        assert 'Did you mean "bing"?' in await call("search", query="tea", engine="bign")
        assert "No active server serves google" in await call("search", query="a", engine="google")
        assert "ask an admin" in await call("search", query="a", device="mobile")
        assert "no such project" in await call("project_report", project_id="a" * 24)
