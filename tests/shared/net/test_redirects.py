from base64 import urlsafe_b64encode
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from serpherd_core.net.redirects import unwrap

TARGET = "https://shop.example/a%2Fb+c?x=1&y=tea"
QUOTED = quote(TARGET, safe="")
BASE64 = urlsafe_b64encode(TARGET.encode()).decode().rstrip("=")
BING = f"https://www.bing.com/ck/a?!&&p=00ff&u=a1{BASE64}&ntb=1"


@pytest.mark.parametrize(
    "link",
    [
        TARGET,
        f"/url?q={QUOTED}&sa=U",
        f"https://www.google.co.uk/url?sa=t&q=&url={QUOTED}",
        f"https://www.google.com/imgres?imgurl=https://cdn.example/a.png&imgrefurl={QUOTED}",
        f"https://translate.google.com/translate?hl=de&u={QUOTED}",
        f"https://www.googleadservices.com/pagead/aclk?sa=L&adurl={QUOTED}",
        BING,
        f"//duckduckgo.com/l/?uddg={QUOTED}&rut=1",
        f"//duckduckgo.com/l/?uddg={quote(BING, safe='')}",
        f"https://r.search.yahoo.com/_ylt=A;_ylu=B/RV=2/RU={QUOTED}/RK=2/RS=x-",
        f"https://www.youtube.com/redirect?event=video&q={QUOTED}",
    ],
)
def test_a_redirect_gives_its_target_unchanged(link):
    assert unwrap(link) == TARGET


@pytest.mark.parametrize(
    "link",
    [
        "https://www.google.com/goto?url=CAESAAAA",
        "/goto?url=CAESAAAA",
        "https://www.bing.com/ck/a?!&&p=00ff",
        "https://www.bing.com/ck/a?u=a1%%%",
        "https://www.baidu.com/link?url=Zk3x",
        "https://yandex.ru/clck/jsredir?data=x",
        "/url?q=javascript:alert(1)",
        "/search?q=more",
        "http://[",
        "",
    ],
)
def test_a_link_that_hides_its_target_gives_none(link):
    assert unwrap(link) is None


@pytest.mark.parametrize(
    "link",
    [
        f"https://other.example/url?q={QUOTED}",
        f"https://notgoogle.com/url?q={QUOTED}",
        "https://support.google.com/websearch/answer/1",
        "https://developers.google.com/amp/cache",
        "https://www.youtube.com/watch?v=1",
    ],
)
def test_an_ordinary_page_is_not_taken_for_a_redirect(link):
    assert unwrap(link) == link


@settings(derandomize=True, deadline=None)
@given(st.sampled_from(["", "/url?q=", "https://www.bing.com/ck/a?u=a1", "//"]), st.text())
def test_what_it_gives_is_a_web_page_that_needs_no_more_unwrapping(start, rest):
    target = unwrap(start + rest)
    assert target is None or (target.lower().startswith("http") and unwrap(target))
