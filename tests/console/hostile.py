"""What a scraped site could have a worker report."""

MARKUP = "<script>document.title='run'</script><img src=x onerror=alert(1)>"
QUOTED_LINK = 'https://a.example/"onmouseover="alert(1)'


async def hostile(task):
    link = "javascript:alert(1)"
    if "keyword" not in task:
        match = {"key": task["anchor_key"][0], "link": link, "page": link, "element": MARKUP}
        return {"result_status": 1, "search_data": {"anchor_text": [match | {"text": MARKUP}]}}
    organic = [
        {"position": 1, "title": MARKUP, "link": link, "snippet": MARKUP},
        {"position": 2, "title": "quoted", "link": QUOTED_LINK},
        {"position": {"not": "a number"}, "title": [MARKUP], "link": 7},
        {},
    ]
    return {"result_status": 1, "search_data": {"organic": organic}}
