"""Supervision, on small real processes."""

import asyncio
import os
import signal
import sys
from dataclasses import replace

import psutil
import pytest

from serpherd_cli.stack import StackError, child, logfile
from serpherd_cli.stack.child import Program, back_off
from serpherd_cli.stack.folder import open_folder
from serpherd_cli.stack.supervisor import Supervisor
from tests.cli.stack.watching import living, until

LISTEN = """
server = socket.create_server(("127.0.0.1", int(sys.argv[1])))
while True:
    server.accept()[0].close()
"""


@pytest.fixture
async def folder(tmp_path):
    async with open_folder(tmp_path) as folder:
        yield folder


@pytest.fixture
async def supervisor(folder):
    supervisor = Supervisor(folder, lambda: None)
    yield supervisor
    await supervisor.stop()


def program(folder, first="", name="server"):
    script = f"import signal, socket, subprocess, sys\n{first}{LISTEN}"
    port = folder.port(name)
    return Program(name, [sys.executable, "-Suc", script, str(port)], os.environ, port)


async def test_a_child_that_dies_is_restarted_and_what_it_started_is_ended(folder, supervisor):
    await supervisor.start(program(folder, "subprocess.Popen(['sleep', '60'])"))
    [first] = supervisor.pids("server")
    grandchildren = psutil.Process(first).children()
    assert grandchildren
    os.kill(first, signal.SIGKILL)
    await until(lambda: supervisor.pids("server") not in ([], [first]))
    await until(lambda: not living(grandchildren), 5)


async def test_overlapping_outages_end_with_the_last_and_leave_one_child(folder, supervisor):
    await supervisor.start(program(folder))
    async with supervisor.outage("server"):
        async with supervisor.outage("server"):
            assert supervisor.pids("server") == []
        with pytest.raises(ConnectionRefusedError):
            await asyncio.open_connection("127.0.0.1", folder.port("server"))
    assert len(supervisor.pids("server")) == 1


async def test_a_child_that_keeps_dying_fails_the_start_with_its_log(folder, supervisor):
    with pytest.raises(StackError, match=r"(?s)broken keeps ending.*broken\.log.*no such table"):
        await supervisor.start(
            program(folder), program(folder, "sys.exit('no such table')", name="broken")
        )
    assert supervisor.pids("server") == []


async def test_a_child_is_asked_to_stop_and_killed_if_it_will_not(folder, supervisor, monkeypatch):
    monkeypatch.setattr(child, "STOP_SECONDS", 1)
    await supervisor.start(program(folder, "signal.signal(15, lambda *_: print('not yet'))"))
    [pid] = supervisor.pids("server")
    await supervisor.stop()
    assert not psutil.pid_exists(pid)
    assert (folder.path / "logs/server.log").read_text() == "not yet\n"


async def test_a_full_log_is_set_aside_and_the_child_writes_on(folder, supervisor, monkeypatch):
    monkeypatch.setattr(logfile, "MAX_BYTES", 100)
    chatter = "print('x' * 200); signal.signal(15, lambda *_: sys.exit('goodbye'))"
    await supervisor.start(program(folder, chatter))
    await until((folder.path / "logs/server.log.1").exists)
    await supervisor.stop()
    assert (folder.path / "logs/server.log").read_text() == "goodbye\n"
    assert (folder.path / "logs/server.log.1").read_text().startswith("x" * 200)


def test_restarts_slow_down_but_never_stop():
    assert [back_off(deaths) for deaths in (0, 1, 5, 10_000)] == [0.1, 0.2, 3.2, 3.2]


async def test_a_stop_at_the_instant_that_the_keepers_own_timer_fires_still_stops(folder):
    one = child.Child(program(folder), folder, lambda: None)
    await one.start()
    while not one._keeper.cancelling():  # as it is for a moment every two seconds
        await asyncio.sleep(0)
    async with asyncio.timeout(20):
        await one.stop()
    assert one.pid is None


async def test_a_child_that_runs_but_has_stopped_working_is_restarted(
    folder, supervisor, monkeypatch
):
    async def check(_pid):
        checks.append(None)
        if is_broken:
            raise ConnectionError

    checks, is_broken = [], False
    monkeypatch.setattr(child, "CHECK_SECONDS", 0.02)
    await supervisor.start(replace(program(folder), check=check))
    first = supervisor.pids("server")
    await until(lambda: len(checks) > 2 * child.FAILED_CHECKS)
    assert supervisor.pids("server") == first
    is_broken = True
    await until(lambda: supervisor.pids("server") not in ([], first))


async def test_a_child_that_keeps_ending_as_it_starts_is_repaired(folder, supervisor, tmp_path):
    (damage := tmp_path / "damage").touch()
    fragile = program(folder, f"import os\nassert not os.path.exists({str(damage)!r})")
    await supervisor.start(replace(fragile, repair=damage.unlink))
    assert not damage.exists()
