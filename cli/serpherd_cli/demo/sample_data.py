"""What `demo --keep` adds, through the API, so that no page of the console is empty."""

import secrets

from serpherd import AsyncClient, Submitted
from serpherd_cli.demo.site import SHOP, DemoSite
from serpherd_cli.demo.tour import ANCHOR, KEYWORDS
from serpherd_cli.stack.stack import Stack

TRACKED = KEYWORDS[:3]


async def add_sample_data(client: AsyncClient, site: DemoSite, stack: Stack) -> None:
    await _track_ranks(client, site, stack)
    anchor = await client.track_anchor(site.url, ANCHOR, tags=["backlinks"])
    await _finish(client, await client.run_anchor(anchor.id))
    await _leave_tasks_in_other_states(client)
    for host in ("proxy-1.example", "proxy-2.example"):  # inactive, so never given to a worker
        await client.add_proxy(host=host, port=8080, username="demo", is_active=False)
    await client.add_user(email="analyst@example.com", password=secrets.token_urlsafe())


async def _track_ranks(client: AsyncClient, site: DemoSite, stack: Stack) -> None:
    """Check a shop's ranks once for each edition of its page."""
    tracked = await client.track_keywords(
        TRACKED, engines=["local"], domain=site.url + SHOP, tags=["kettle"]
    )
    for edition in site.editions:
        if site.pages[SHOP] is not edition:
            # A worker keeps its index for five minutes, and one that restarts crawls again.
            async with stack.outage("worker"):
                site.pages[SHOP] = edition
        await _finish(client, *[await client.run_keyword(each.id) for each in tracked])


async def _leave_tasks_in_other_states(client: AsyncClient) -> None:
    # The demo's workers have no back end for Yandex, so they refuse this one and it fails.
    await _finish(client, await client.search("tea shops near me", engines="yandex"))
    await client.limit_engine("bing", 0)
    waiting = await client.search(["white tea", "black tea", "rooibos"], engines="bing")
    await client.cancel_task(waiting.tasks[0].task_id)


async def _finish(client: AsyncClient, *submissions: Submitted) -> None:
    for submitted in submissions:
        async for _ in client.results(submitted):
            pass
