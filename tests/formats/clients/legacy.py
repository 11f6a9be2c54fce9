"""SerpApi's earlier client. Its package has the same name as the current one's."""

import os

from serpapi import BingSearch, GoogleSearch, SerpApiClient, YoutubeSearch

SerpApiClient.BACKEND = f"{os.environ['SERPHERD_URL']}/serpapi"
SerpApiClient.SERP_API_KEY = os.environ["SERPHERD_API_KEY"]

search = GoogleSearch({"q": "tea", "location": "Austin,Texas"})
first = search.get_dict()
assert first["organic_results"][0]["link"] == "https://google.example/1"
assert search.get_search_archive(first["search_metadata"]["id"])["ads"] == first["ads"]
assert search.get_account()["account_status"] == "Active"
assert search.get_location("Austin", 1)[0]["country_code"] == "US"
pages = list(GoogleSearch({"q": "tea"}).pagination(page_size=10))
assert [page["serpapi_pagination"]["current"] for page in pages][:2] == [1, 2]
assert GoogleSearch({"q": "tea", "tbm": "isch"}).get_dict()["images_results"][0]["original"]
assert BingSearch({"q": "tea"}).get_dict()["organic_results"][0]["link"] == "https://bing.example/1"
assert YoutubeSearch({"search_query": "tea"}).get_dict()["video_results"][0]["title"] == "video 1"
assert "not valid" in GoogleSearch({"q": "tea", "api_key": "no"}).get_dict()["error"]
print("all ran")
