"""Passwords, hashed with bcrypt off the event loop."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import bcrypt

LONGEST_BYTES = 72
COST = 12
# Checked when there is no such user, so that the answer takes as long. No password matches it.
DECOY = f"$2b${COST}${'.' * 53}"
# One thread, so that a flood of logins cannot take every core.
_HASHER = ThreadPoolExecutor(1, "bcrypt")


async def hashed(password: str) -> str:
    run = asyncio.get_running_loop().run_in_executor
    return (await run(_HASHER, bcrypt.hashpw, password.encode(), bcrypt.gensalt(COST))).decode()


async def matches(password: str, stored: str | None) -> bool:
    return await asyncio.get_running_loop().run_in_executor(_HASHER, _matches, password, stored)


def _matches(password: str, stored: str | None) -> bool:
    given = password.encode()
    try:
        right = bcrypt.checkpw(given[:LONGEST_BYTES], (stored or DECOY).encode())
    except ValueError:  # an adopted row whose password is no bcrypt hash
        return False
    return right and len(given) <= LONGEST_BYTES
