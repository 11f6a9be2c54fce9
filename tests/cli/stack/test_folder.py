"""The data folder, its ports, and how a client finds a stack in it."""

import json
import os
import platform
import socket
import subprocess
import sys

import psutil
import pytest

from serpherd_cli.stack import StackError, default_data_dir, ports, read_stack, versions
from serpherd_cli.stack.folder import open_folder
from serpherd_cli.stack.versions import pins


async def test_ports_and_passwords_are_kept_and_a_taken_port_is_replaced(tmp_path):
    async with open_folder(tmp_path) as folder:
        kept, taken, password = folder.port("a"), folder.port("b"), folder.password("a")
        assert password != folder.password("b")
    assert kept != taken
    assert not {kept, taken} & set(ports.ephemeral_ports())
    assert (tmp_path / "state.json").stat().st_mode & 0o777 == 0o600

    with socket.create_server(("127.0.0.1", taken), reuse_port=True):
        async with open_folder(tmp_path) as folder:
            assert (folder.port("a"), folder.password("a")) == (kept, password)
            replacement = folder.port("b")
    assert replacement not in (kept, taken)
    async with open_folder(tmp_path) as folder:
        assert folder.port("b") == replacement


async def test_the_users_port_is_not_also_given_to_its_former_owner(tmp_path):
    async with open_folder(tmp_path) as folder:
        port = folder.port("redis")
    async with open_folder(tmp_path) as folder:
        folder.claim("ingest", port, "127.0.0.1", "--port")
        assert folder.port("redis") != folder.port("ingest") == port


async def test_a_folder_in_use_is_refused_and_left_alone(tmp_path):
    async with open_folder(tmp_path):
        (tmp_path / "stack.json").write_text("{}")
        with pytest.raises(StackError, match=f"in use by process {os.getpid()}.*--data-dir"):
            async with open_folder(tmp_path):
                pass
        assert (tmp_path / "stack.json").exists()


@pytest.mark.parametrize(
    ("state", "message"),
    [(None, "missing or damaged"), ('{"form', "missing or damaged"), ('{"format": 2}', "newer")],
)
async def test_data_without_a_usable_state_file_is_refused_and_kept(tmp_path, state, message):
    (tmp_path / "stores").mkdir()
    if state:
        (tmp_path / "state.json").write_text(state)
    with pytest.raises(StackError, match=message):
        async with open_folder(tmp_path):
            pass
    assert (tmp_path / "stores").exists()


async def test_a_file_is_no_data_folder(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StackError, match=r"Cannot use .* as a data folder"):
        async with open_folder(tmp_path / "file"):
            pass


async def test_an_orphan_is_ended_but_a_later_owner_of_its_pid_is_not(tmp_path):
    orphan, stranger = (psutil.Popen(["sleep", "60"], start_new_session=True) for _ in range(2))
    roster = {orphan.pid: orphan.create_time(), stranger.pid: stranger.create_time() - 60}
    (tmp_path / "children.json").write_text(json.dumps(roster))
    try:
        async with open_folder(tmp_path):
            assert (orphan.poll(), stranger.poll()) == (-9, None)
    finally:
        stranger.kill()
        stranger.wait()


def test_files_stay_with_the_series_that_wrote_them():
    installed = {"rabbitmq-server": "4.3.0", "mongodb": "8.0.23", "redis-server": "8.8.0"}
    written_by = {"rabbitmq-server": "4.1.8", "mongodb": "8.0.4", "redis-server": "7.2.1"}
    assert pins(written_by, installed) == {"rabbitmq-server": "4.1.*"}
    assert pins({}, installed) == pins(installed, installed) == {}


def test_a_missing_or_damaged_stack_file_says_what_to_run(tmp_path):
    with pytest.raises(StackError, match=f"No stack is running.*serpherd up --data-dir {tmp_path}"):
        read_stack(tmp_path)
    (tmp_path / "stack.json").write_text("[]")
    with pytest.raises(StackError, match=r"damaged.*serpherd up"):
        read_stack(tmp_path)


def test_the_default_folder_follows_the_environment(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setenv("SERPHERD_DATA_DIR", "")
    assert default_data_dir() == tmp_path / "serpherd"
    monkeypatch.setenv("SERPHERD_DATA_DIR", str(tmp_path / "mine"))
    assert default_data_dir() == tmp_path / "mine"


def test_finding_a_stack_loads_only_the_standard_library():
    script = """if True:
        import sys
        before = set(sys.modules)
        from serpherd_cli.stack import default_data_dir
        from serpherd_cli.stack import read_stack
        print(*{name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
    """
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"serpherd_cli"]


def test_remote_workers_are_given_an_address_of_this_machine():
    own = {entry.address for entries in psutil.net_if_addrs().values() for entry in entries}
    outward = {a for a in own if "." in a and not a.startswith(("127.", "169.254."))}
    assert ports.from_elsewhere("0.0.0.0") in (outward or {"127.0.0.1"})
    assert ports.from_elsewhere("127.0.0.1") == ports.from_here("0.0.0.0") == "127.0.0.1"
    assert ports.http_url(ports.from_here("::"), 80) == "http://[::1]:80"


@pytest.mark.parametrize(
    ("release", "crashes"),
    [
        ("6.18.9", False),
        ("6.19.0-rc1", True),
        ("7.0.0-14-generic", True),
        ("7.0.13", True),
        ("7.0.14-200.fc44", False),
    ],
)
def test_a_kernel_on_which_mongodb_8_crashes_gets_an_older_one(release, crashes, monkeypatch):
    monkeypatch.setattr(platform, "release", lambda: release)
    assert (versions.for_this_machine()["mongodb"] == ">=6,<8") == crashes
