"""Add workers to the fleet unless they are in it: register_worker.py API_URL HOST:PORT ..."""

import os
import sys
from collections.abc import Iterator

import httpx


def addresses(api: httpx.Client) -> Iterator[str]:
    cursor: dict[str, str] = {}
    while True:
        page = api.get("/servers", params=cursor).raise_for_status().json()
        yield from (server["ip"] for server in page["items"])
        if not page["next_cursor"]:
            return
        cursor = {"cursor": page["next_cursor"]}


def register(api_url: str, address: str) -> None:
    headers = {"authorization": f"Bearer {os.environ['SERPHERD_ADMIN_API_KEY']}"}
    with httpx.Client(base_url=api_url, headers=headers, timeout=30, trust_env=False) as api:
        if address in addresses(api):
            print(f"{address} is already registered.")
            return
        server = {
            "name": address,
            "ip": address,
            "is_active": True,
            "limit_process": int(os.environ["SERPHERD_WORKER_SLOTS"]),
            "secret": os.environ["SERPHERD_WORKER_SECRET"],
        }
        api.post("/servers", json=server).raise_for_status()
        print(f"Registered {address}.")


if __name__ == "__main__":
    try:
        for worker in sys.argv[2:]:
            register(sys.argv[1], worker)
    except httpx.HTTPStatusError as error:
        sys.exit(
            f"The API refused: {error.response.text}\n"
            "Check SERPHERD_ADMIN_API_KEY and SERPHERD_WORKER_SECRET."
        )
