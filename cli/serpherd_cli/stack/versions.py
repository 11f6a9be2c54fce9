"""Which versions of the stores may open a data folder."""

import platform
from collections.abc import Mapping

# docker-compose.yml runs the same series.
PREFERRED = {
    "rabbitmq-server": "4.*",
    "mongodb": "8.0.*",
    "mysql-server": "8.4.*",
    "redis-server": "8.*",
}
# conda-forge builds fewer versions for Arm and macOS.
OLDER_TOO = {**PREFERRED, "mongodb": ">=6,<8.1", "redis-server": ">=7,<9"}
KEEP_FILES = ("rabbitmq-server", "mongodb", "mysql-server")


def for_this_machine() -> dict[str, str]:
    return (
        PREFERRED if (platform.system(), platform.machine()) == ("Linux", "x86_64") else OLDER_TOO
    )


def pins(written_by: Mapping[str, str], installed: Mapping[str, str]) -> dict[str, str]:
    """The series to install instead, for each store whose files another series wrote.

    Stores change their file formats between series, so files written by 4.1.8 stay with `4.1.*`.
    """
    return {
        name: _series(written_by[name])
        for name in KEEP_FILES
        if name in written_by and _series(written_by[name]) != _series(installed[name])
    }


def _series(version: str) -> str:
    return ".".join([*version.split(".")[:2], "*"])
