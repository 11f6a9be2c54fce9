"""One attempt at a task: whatever the handler does, there is a result, and it gets posted."""

import asyncio
import random
import traceback
from collections.abc import Awaitable, Callable
from dataclasses import replace

import aiohttp
import structlog
from yarl import URL

from serpherd_worker.egress import NETWORK_ERRORS, Egress
from serpherd_worker.protocol import Result, Status, Task, TaskError, result_body

Handler = Callable[[Task, Egress], Awaitable[Result]]

# A late success still completes its task, so outlast a restart or an outage of the master.
POST_PAST_DEADLINE_SECONDS = 3600
FIRST_PAUSE_SECONDS = 0.25
LONGEST_PAUSE_SECONDS = 5

log = structlog.get_logger()


async def work(handle: Handler, task: Task, egress: Egress) -> bytes:
    """Run the handler until the deadline, and give the body to post."""
    deadline = asyncio.timeout(task.seconds_left)
    try:
        if task.seconds_left <= 0:
            raise TaskError("The task came after its deadline. Is the worker's clock right?")
        async with deadline:
            result = await handle(task, egress)
        return _body(task, result, egress)
    except TaskError as error:
        result = Result(error.status, error=str(error))
    except asyncio.CancelledError:
        result = Result(Status.ERROR, error="The worker was stopped.")
    except Exception as error:
        # The text of an unforeseen error may hold anything, so only the log gets it.
        reason = f"The worker failed with {type(error).__name__}; see its log."
        if deadline.expired():
            reason = "The worker did not finish by the deadline."
        else:
            trace = egress.redact(traceback.format_exc())
            log.error("handler failed", task_id=task.task_id, exception=trace)
        result = Result(Status.ERROR, error=reason)
    return _body(task, result, egress)


def _body(task: Task, result: Result, egress: Egress) -> bytes:
    if result.error:
        result = replace(result, error=egress.redact(result.error)[:500])
        log.info("attempt failed", task_id=task.task_id, error=result.error)
    return result_body(task, result, egress.issued)


async def report(master: aiohttp.ClientSession, task: Task, body: bytes) -> None:
    """Post a result. If the master cannot accept it, say so, which frees the lease at once."""
    status = await _post(master, task, body)
    if status is None or status >= 300:
        log.error("result not accepted", task_id=task.task_id, http_status=status)
    if status in (400, 413, 422):
        failure = Result(Status.ERROR, error=f"The worker's result was refused: HTTP {status}.")
        await _post(master, task, result_body(task, failure, None))


async def _post(master: aiohttp.ClientSession, task: Task, body: bytes) -> int | None:
    """The master's last word, or None if it never gave one."""
    url = URL(task.webhook_url, encoded=True)
    headers = {"Content-Type": "application/json"}
    pause = FIRST_PAUSE_SECONDS
    while True:
        try:
            async with (
                asyncio.timeout(30),
                master.post(url, data=body, headers=headers, allow_redirects=False) as reply,
            ):
                await reply.read()
            if reply.status < 500 and reply.status not in (408, 429):
                return reply.status
            cause = f"HTTP {reply.status}"
        except NETWORK_ERRORS as error:
            cause = type(error).__name__
        if task.seconds_left < -POST_PAST_DEADLINE_SECONDS:
            return None
        if pause == FIRST_PAUSE_SECONDS:
            log.warning("posting again", task_id=task.task_id, to=url.host, cause=cause)
        await asyncio.sleep(pause * random.uniform(0.5, 1))
        pause = min(2 * pause, LONGEST_PAUSE_SECONDS)
