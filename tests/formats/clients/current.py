"""Programs as their users would write them, but for the base URL."""

import os
import time

import litellm
import serpapi
from langchain_community.utilities import SearxSearchWrapper

URL, KEY = os.environ["SERPHERD_URL"], os.environ["SERPHERD_API_KEY"]

client = serpapi.Client(api_key=KEY)
client.BASE_DOMAIN = f"{URL}/serpapi"
first = client.search(q="tea", engine="google", location="Austin, Texas", hl="en", gl="us")
titles = [hit["title"] for page in first.yield_pages() for hit in page["organic_results"]]
assert titles == [f"page {n}" for n in range(1, 26)], titles
kept = client.search_archive(search_id=first["search_metadata"]["id"])
assert kept["organic_results"] == first["organic_results"]
later = client.search({"q": "coffee", "async": True})
while later["search_metadata"]["status"] == "Processing":
    time.sleep(0.05)
    later = client.search_archive(search_id=later["search_metadata"]["id"])
assert len(later["organic_results"]) == 10
assert client.account()["plan_name"] == "Serpherd"
assert client.locations(q="Austin", limit=1)[0]["canonical_name"] == "Austin, Texas"
try:
    client.search(q="tea", tbs="qdr:d")
    raise AssertionError("tbs was ignored")
except serpapi.HTTPError as error:
    assert (error.status_code, error.error) == (400, "tbs: is not supported")

searx = SearxSearchWrapper(searx_host=f"{URL}/searxng/{KEY}", k=2)
assert searx.run("tea") == "Some words.\n\nSome words."
(found,) = searx.results("tea", 1, engines=["bing"])
assert (found["link"], found["engines"]) == ("https://bing.example/1", ["bing"])

os.environ |= {"SERPER_API_BASE": f"{URL}/serper", "SERPER_API_KEY": KEY}
reply = litellm.search("tea", search_provider="serper", max_results=3, country="GB")
assert [each.url for each in reply.results] == [f"https://google.example/{n}" for n in (1, 2, 3)]
print("all ran")
