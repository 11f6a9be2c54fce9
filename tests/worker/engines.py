"""Loopback stand-ins that answer in each back end's format, with pages of ten that overlap."""

import json
from contextlib import asynccontextmanager
from urllib.parse import quote

from aiohttp import web

from tests.worker.rig import bundled, site

KEYWORDS = [
    *("c++ jobs", "r&d", "f#", "50% off", "a/b?c=d", "a%20b"),
    *("чай", "茶", "żółw", "🍜 near me", "bánh mì"),
]
API_KEY = "k3y-of-serpapi"
VIDEO = "https://www.youtube.com/watch?v=1"


def link(number):
    return f"https://r{number}.example/a%2Fb%20c"


def ranks(page):
    """Page 0 has ranks 1 to 10, page 1 has 9 to 18, and so on up to 42."""
    return range(8 * page + 1, 8 * page + 11) if page < 5 else []


async def openserp(request):
    page = int(request.query["start"]) // 10
    results = [{"rank": 1, "type": "ad", "title": "Ad", "url": "https://ad.example/"}]
    for n in ranks(page):
        row = {"rank": n, "title": request.query["text"], "engine": "google"}
        if request.path.endswith("/image"):
            row |= {"type": "image", "image": {"url": f"{link(n)}.png"}}
            row |= {"source": {"page_url": link(n)}}
        else:
            url = VIDEO if n == 2 and "site" in request.query else link(n)
            row |= {"type": "organic", "url": url, "snippet": "S"}
        results.append(row)
    pagination = {"has_more": page < 4, "next_start": 10 * page + 10}
    return web.json_response({"results": results, "pagination": pagination})


async def searxng(request):
    if request.path == "/config":
        names = ("google", "google images", "youtube", "bing")
        return web.json_response({"engines": [{"name": name, "paging": True} for name in names]})
    engine = request.query["engines"]
    results = [
        {"url": VIDEO if engine == "youtube" else link(n), "title": request.query["q"]}
        | {"content": "S", "img_src": f"{link(n)}.png", "engines": [engine], "positions": [place]}
        for place, n in enumerate(ranks(int(request.query["pageno"]) - 1), 1)
    ]
    return web.json_response({"results": results[::-1], "unresponsive_engines": []})


async def serpapi(request):
    query = request.query
    page = int(query.get("start", 0)) // 10
    rows = [
        {"position": place, "title": query.get("q", ""), "link": link(n), "snippet": "S"}
        for place, n in enumerate(ranks(page), 1)
    ]
    reply = {"search_metadata": {"status": "Success"}}
    if query["engine"] == "youtube":
        reply["video_results"] = [{"title": "V", "link": VIDEO, "description": "D"}]
    elif query["engine"].endswith("_images"):
        reply["images_results"] = [row | {"original": f"{row['link']}.png"} for row in rows]
    else:
        reply["organic_results"] = rows
        if page < 4:
            reply["serpapi_pagination"] = {"next": f"/search.json?q=x&start={10 * page + 10}"}
    return web.json_response(reply)


# For each engine that ddgs scrapes: its field for the keyword, for the offset, and a result.
LAYOUTS = {
    "html.duckduckgo.com": (
        *("q", {None: 0, "10": 1, "25": 2, "40": 3, "55": 4}, "s"),
        '<div class="result__body"><h2>{title}</h2><a href="{link}">S</a></div>',
    ),
    "search.brave.com": (
        *("q", {None: 0, "1": 1, "2": 2, "3": 3, "4": 4}, "offset"),
        '<div data-type="web"><a href="{link}"><div class="title">{title}</div></a></div>',
    ),
    "www.mojeek.com": (
        *("q", {None: 0, "11": 1, "21": 2, "31": 3, "41": 4}, "s"),
        '<ul class="results"><li><h2><a href="{link}">{title}</a></h2></li></ul>',
    ),
    "www.startpage.com": (
        *("query", {None: 0, "2": 1, "3": 2, "4": 3, "5": 4}, "page"),
        '<div class="result css-1"><a href="{link}"><h2>{title}</h2></a></div>',
    ),
    "search.yahoo.com": (
        *("p", {None: 0, "8": 1, "15": 2, "22": 3, "29": 4}, "b"),
        '<div class="relsrch"><div class="compTitle"><a href="https://r.example/RU={quoted}/RK=2">'
        "<h3>{title}</h3></a></div></div>",
    ),
}


async def scraped(request):
    host, form = request.path.split("/")[1], {**request.query, **await request.post()}
    if request.path == "/duckduckgo.com/i.js":
        rows = [{"title": "T", "image": f"{link(n)}.png", "url": link(n)} for n in ranks(0)]
        return web.Response(text=json.dumps({"results": rows}))
    if host not in LAYOUTS or LAYOUTS[host][0] not in form:  # a home page, with its token
        return web.Response(text='<p>vqd="4-1"</p>', content_type="text/html")
    keyword, offsets, offset, layout = LAYOUTS[host]
    found = [link(n) for n in ranks(offsets.get(form.get(offset), 5))]
    if form[keyword].endswith(" site:youtube.com"):
        found[1:2] = [VIDEO]
    title = form[keyword].replace("&", "&amp;")
    rows = (layout.format(title=title, link=url, quoted=quote(url, safe="")) for url in found)
    return web.Response(text=f"<html><p>Results</p>{''.join(rows)}", content_type="text/html")


@asynccontextmanager
async def through(backend, scrapers, answer=None, **options):
    """The bundled worker with one back end: gives the master, and the back end's server."""
    default = {"openserp": openserp, "searxng": searxng, "serpapi": serpapi, "direct": scraped}
    async with site(answer or default[backend]) as server:
        scrapers.url = server.url
        options |= {
            "serpapi": {"serpapi_key": API_KEY, "serpapi_url": server.url},
            "direct": {"direct": True},
        }.get(backend, {backend: server.url})
        async with bundled(**options) as master:
            yield master, server
