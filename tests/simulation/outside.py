"""Clients and workers. They keep to the contract, and ask again until they are answered."""

from serpherd import ids
from serpherd.clock import after
from serpherd.rules.answers import ANSWERS, Status
from serpherd.rules.events import Options, TaskCreated
from serpherd.rules.queries import KeywordQuery, identity
from tests.simulation.kernel import sleep
from tests.simulation.world import LEASE_SECONDS

# Few, so that tasks often share. Workers never get past "blocked", and cannot do "odd".
KEYWORDS = ("shoes", "boots", "socks", "hats", "blocked", "odd")
WEEK = 7 * 86_400
URL = "https://client.example"


async def insist(kernel, service, request):
    while not await kernel.call(service, request):
        await sleep(0.5)


async def submit(world, number, keywords, options, queue_seconds=WEEK):
    """Gives the ids of the batch's tasks."""
    owner, expires_at = number % 2, after(world.now, queue_seconds)
    queries = [KeywordQuery(keyword, "google", "desktop") for keyword in keywords]
    task_ids = ids.task_ids(f"{number:020x}0000", len(queries))
    requests = {
        task_id: TaskCreated(owner, query, identity(query), options, len(queries), expires_at)
        for task_id, query in zip(task_ids, queries, strict=True)
    }
    await insist(world.kernel, "ingest", lambda ingest: ingest.submit(requests))
    return task_ids


async def client(world, number):
    """Submits one batch, and may cancel some of it."""
    kernel, rng = world.kernel, world.kernel.rng
    keywords = rng.sample(KEYWORDS, rng.randint(1, 3))
    options = Options(
        webhook_url=rng.choice((URL, URL, URL, None)),
        batch_webhook_url=rng.choice((URL, None, None)),
        priority=rng.choice(("low", "normal", "high")),
        max_age=0 if kernel.mishap(0.3) else None,
    )
    # Mostly a week, so that the limit on waiting does not hide a task that is stuck.
    task_ids = await submit(world, number, keywords, options, 2 if kernel.mishap(0.1) else WEEK)
    if kernel.mishap(0.5):
        await sleep(rng.uniform(0, 3))
        await insist(kernel, "ingest", lambda ingest: ingest.cancel(task_ids[0]))


class Worker:
    """It has no limit of its own."""

    def __init__(self, world):
        self.world = world
        self.working = {}  # the deadline of each lease

    def offer(self, task, lease):
        """Gives the refusal, or None if it takes the task."""
        kernel = self.world.kernel
        if task.request.query.keyword == "odd":
            return "unsupported"
        if kernel.mishap(0.1):
            return kernel.rng.choice(("busy", "unreachable", "error"))
        self.working[lease.id] = lease.deadline
        kernel.spawn_outside(self.work(task, lease))
        return None

    async def work(self, task, lease):
        kernel = self.world.kernel
        await sleep(LEASE_SECONDS if kernel.mishap(0.05) else kernel.rng.uniform(0.3, 1))
        del self.working[lease.id]
        if kernel.mishap(0.05):
            return
        blocked = task.request.query.keyword == "blocked"
        status = Status.CAPTCHA if blocked or kernel.mishap(0.25) else Status.SUCCESS
        for _ in range(1 + kernel.mishap(0.3)):
            delay = kernel.rng.uniform(0, 2 * LEASE_SECONDS if kernel.mishap(0.1) else 0.02)
            kernel.spawn_outside(self.post(task.id, lease.id, status), delay)

    async def post(self, task_id, lease_id, status):
        await insist(self.world.kernel, "callbacks", lambda c: c.record(task_id, lease_id, status))
        if status in ANSWERS:
            self.world.stored_answers.add(task_id)
