"""Which API a command talks to, and with which key."""

from collections.abc import Mapping
from pathlib import Path

from serpherd_cli.stack import default_data_dir, read_stack


def locate(url: str | None, data_dir: Path | None, env: Mapping[str, str]) -> tuple[str, str]:
    """The URL and the key. Each key goes only to the API that it was meant for."""
    if url is not None and data_dir:
        raise ValueError("Give --url or --data-dir, not both.")
    named = env.get("SERPHERD_URL") if url is None else url
    key = env.get("SERPHERD_API_KEY")
    if url == "":
        raise ValueError("--url is empty.")
    if named and not data_dir:
        if not key:
            raise ValueError(
                "With --url or SERPHERD_URL, set SERPHERD_API_KEY to a key of that API."
            )
        return named, key
    stack = read_stack((data_dir or default_data_dir()).expanduser())
    return stack.api_url, key if key and not named else stack.api_key
