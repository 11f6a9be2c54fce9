"""Installing programs, from a one-package channel that the test serves."""

import asyncio
import hashlib
import io
import json
import tarfile

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from serpherd_cli.stack import StackError
from serpherd_cli.stack.programs import install

ARCHIVE = "tool-1.2-0.tar.bz2"
INDEX = {"name": "tool", "version": "1.2", "build": "0", "build_number": 0, "subdir": "noarch"}


def package():
    paths = {"paths_version": 1, "paths": [{"_path": "bin/tool", "path_type": "hardlink"}]}
    files = {"bin/tool": "whole", "info/index.json": INDEX, "info/paths.json": paths}
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:bz2") as tar:
        for name, value in files.items():
            content = json.dumps(value).encode()
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    return archive.getvalue()


@pytest.fixture
async def channel(monkeypatch, tmp_path):
    """The files on offer, by name."""
    archive = package()
    record = INDEX | {"sha256": hashlib.sha256(archive).hexdigest(), "size": len(archive)}
    files = {ARCHIVE: archive, "repodata.json": json.dumps({"packages": {ARCHIVE: record}})}

    async def serve(request):
        if request.match_info["name"] not in files:
            raise web.HTTPNotFound
        return web.Response(body=files[request.match_info["name"]])

    app = web.Application()
    app.router.add_get("/channel/noarch/{name}", serve)
    async with TestServer(app) as server:
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
        monkeypatch.setenv("SERPHERD_CONDA_CHANNEL", str(server.make_url("/channel")))
        yield files


async def test_installs_at_once_download_once_and_later_ones_need_no_channel(channel, capfd):
    first, second = await asyncio.gather(install({"tool": "1.*"}), install({"tool": "1.*"}))
    channel.clear()
    assert await install({"tool": "1.*"}) == first == second
    assert first.versions == {"tool": "1.2"}
    assert capfd.readouterr().err.count("Downloading tool") == 1


async def test_a_half_finished_install_is_done_again(channel):
    programs = await install({"tool": "1.*"})
    programs.path("tool").unlink()
    (programs.prefix / "installed.json").unlink()
    assert (await install({"tool": "1.*"})).path("tool").read_text() == '"whole"'


@pytest.mark.parametrize("missing", ["repodata.json", ARCHIVE])
async def test_a_failed_download_says_what_to_do(channel, missing):
    del channel[missing]
    with pytest.raises(StackError, match=r"(?s)Could not download tool.*Check the network"):
        await install({"tool": "1.*"})
