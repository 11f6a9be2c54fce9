"""Addresses, webhook retries, proxy rests, proxy lists, spreadsheets and settings."""

import json
from ipaddress import ip_address, ip_network

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter
from pymongo.errors import OperationFailure

from serpherd.addresses import is_allowed, literal_address
from serpherd.outages import is_outage
from serpherd.outbound import Reply
from serpherd.rules.events import WebhookDelivered
from serpherd.settings import Settings, SettingsError, load
from serpherd.text import host_and_path
from serpherd.web.problems import ProblemError
from serpherd_callbacks import payloads
from serpherd_callbacks.resting import Standing, after_result
from serpherd_callbacks.schedule import judge
from serpherd_dispatcher.sender import reason_in
from serpherd_ingest.fields import Site
from serpherd_ingest.proxies.lists import read_list
from serpherd_ingest.spreadsheet import guard, unguard
from serpherd_ingest.uploads import decode_text
from tests.rules.given import T0, at

NOT_PUBLIC = """127.0.0.1 10.0.0.1 172.16.0.1 192.168.1.1 169.254.169.254 100.64.0.1 0.0.0.0
    224.0.0.1 255.255.255.255 192.0.0.8 198.18.0.1 :: ::1 fe80::1 fc00::1 ff02::1 ::ffff:10.0.0.1
    64:ff9b::7f00:1 64:ff9b:1::1 2002:a00:1:: 2001:0:4136:e378:8000:63bf:3fff:fdd2 ::127.0.0.1"""


@pytest.mark.parametrize("address", NOT_PUBLIC.split())
def test_addresses_outside_the_public_internet_are_refused(address):
    assert not is_allowed(ip_address(address), [])


@pytest.mark.parametrize(
    "address", ["8.8.8.8", "2606:4700::1", "::ffff:8.8.8.8", "64:ff9b::808:808"]
)
def test_public_addresses_are_allowed(address):
    assert is_allowed(ip_address(address), [])


def test_an_operator_can_open_a_network():
    opened = [ip_network("10.1.0.0/16")]
    answers = [
        is_allowed(ip_address(a), opened) for a in ("10.1.2.3", "::ffff:10.1.2.3", "10.2.0.1")
    ]
    assert answers == [True, True, False]


@pytest.mark.parametrize("host", ["127.1", "2130706433", "0x7f.1", "0177.0.0.1", "a.localhost."])
def test_loopback_is_seen_through_its_disguises(host):
    assert literal_address(host) == ip_address("127.0.0.1")


@pytest.mark.parametrize(
    ("reply", "tries", "wait"),
    [
        (Reply(500, None, b""), 0, 5),
        (Reply(302, None, b""), 1, 300),
        ("no answer", 1, 300),
        (Reply(500, None, b""), 2, None),
        (Reply(410, None, b""), 0, None),
        (Reply(429, "60", b""), 0, 60),
        (Reply(429, "9" * 30, b""), 0, 3600),
        (Reply(429, "Fri, 01 Jan 2027 00:02:00 GMT", b""), 0, 120),
        (Reply(429, "soon", b""), 0, 5),
    ],
)
def test_the_next_try_follows_the_schedule_and_retry_after(reply, tries, wait):
    assert judge(reply, tries, [5, 300], T0).retry_at == (wait and at(wait))


def test_any_2xx_is_a_delivery():
    assert judge(Reply(204, None, b""), 9, [], T0) == WebhookDelivered(204)


def test_a_proxy_rests_longer_after_each_captcha_until_it_succeeds():
    standing, now, rests = Standing(), T0, []
    for status in (*[-3] * 8, 1, -3):
        standing = after_result(standing, status, now, first_rest=60)
        rests.append((standing.rest_until - now).total_seconds())
        now = standing.rest_until
    assert rests == [60, 120, 240, 480, 960, 1920, 3600, 3600, 0, 60]


def test_captchas_from_requests_already_under_way_do_not_lengthen_the_rest():
    resting = after_result(Standing(), -3, T0, 60)
    assert after_result(resting, -3, at(1), 60) == resting._replace(captchas=2)


def test_a_password_that_a_worker_echoes_is_removed():
    url = "http://user:s3cret@proxy.example:8080"
    body = {"proxy": {"password": "s3cret"}, "error": f"{url} said s3cret is wrong"}
    posted = payloads.read({**body, "result_status": -1, "search_data": {"via": url, "proxy": url}})
    assert "s3cret" not in repr(posted)
    assert "proxy.example" in posted.reason


@pytest.mark.parametrize(
    ("proxy", "data"),
    [
        ({"password": "s3cret@/"}, {"organic": [{"via": "http://u:s3cret%40%2F@h"}]}),
        (None, {"url": "http://u:s3cret@h"}),
        (None, {"debug": [{"proxy": {"password": "s3cret"}}]}),
    ],
)
def test_a_password_is_removed_however_it_is_echoed(proxy, data):
    posted = payloads.read({"result_status": 1, "proxy": proxy, "search_data": data})
    assert "s3cret" not in posted.search_data


def test_scraped_text_that_looks_like_a_login_is_kept():
    data = {"organic": [{"snippet": "Connect to postgres://user:password@host."}]}
    assert json.loads(payloads.read({"result_status": 1, "search_data": data}).search_data) == data


def test_a_workers_message_never_shows_a_token_or_a_clients_webhook():
    url = "http://master/results/search/1?hook_url=https%3A%2F%2Fprivate&token=private"
    said = [{"detail": f"cannot post to {url}"}, {"detail": [{"input": {"other": "private"}}]}]
    reasons = [reason_in(json.dumps(each).encode()) for each in said]
    reasons.append(payloads.read({"result_status": -1, "error": f'Get "{url}": EOF'}).reason)
    assert "private" not in repr(reasons)
    assert (reasons[0][:14], reasons[2][-3:]) == ("cannot post to", "EOF")


@settings(derandomize=True, max_examples=300)
@given(st.lists(st.sampled_from([*"/a%é", "%20", "%23", "%3F", "%25", "%5C", "%0A", "http://"])))
def test_a_stored_site_reads_back_the_same(parts):
    pasted = "https://www.www.shop.example/" + "".join(parts)
    stored = TypeAdapter(Site).validate_python(pasted)
    assert TypeAdapter(Site).validate_python(stored) == stored
    assert host_and_path(stored) == host_and_path(pasted)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("p.example:80", ("http", "p.example", 80, None, None)),
        ("p.example:80:u:a:b", ("http", "p.example", 80, "u", "a:b")),
        ("p.example:80:u:p@ss", ("http", "p.example", 80, "u", "p@ss")),
        ("u:50%25@P.example:80", ("http", "p.example", 80, "u", "50%25")),
        ("SOCKS5H://u:p%40ss@[::1]:1080/", ("socks5", "::1", 1080, "u", "p@ss")),
        ("socks5://p.example:1080:u:p", ("socks5", "p.example", 1080, "u", "p")),
        ('p.example;80;u;"a;b"', ("http", "p.example", 80, "u", "a;b")),
    ],
)
def test_the_usual_forms_of_a_proxy_are_read(line, expected):
    (proxy,) = read_list(f"# mine\n\n{line}\r\n", "http")
    assert (proxy.scheme, proxy.host, proxy.port, proxy.username, proxy.password) == expected


def test_a_proxy_list_with_a_header_may_have_a_title_and_any_columns():
    text = "My proxies\nCountry;Password;Port;Login;IP\nDE;pw;8080;ann;a.example\n"
    (proxy,) = read_list(text, "http")
    assert (proxy.host, proxy.port, proxy.username) == ("a.example", 8080, "ann")


def test_bad_proxy_lines_are_numbered_and_never_quoted():
    text = "ok.example:80\nu:s3cret\np.example:99999:u:s3cret\na:1:b:s3cret@c:2\nftp://p.example:21"
    with pytest.raises(ProblemError) as refusal:
        read_list(text, "http")
    assert [field for field, _ in refusal.value.errors] == [f"line {n}" for n in (2, 3, 4, 5)]
    assert "s3cret" not in refusal.value.detail


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
def test_an_upload_is_read_in_the_encodings_that_windows_saves(encoding):
    text = "p.example:80:user:żółw\r\nq.example:81\r\n"
    assert decode_text(text.encode(encoding)) == text


@settings(derandomize=True, deadline=None)
@given(st.text("'=+-@ \tab", max_size=5))
def test_a_guarded_cell_is_no_formula_and_reads_back_the_same(text):
    assert not guard(text).lstrip().startswith(("=", "+", "-", "@"))
    assert unguard(guard(text)) == text


GOOD = {
    "SERPHERD_AMQP_URL": "amqp://h",
    "SERPHERD_MONGO_URL": "mongodb://h/db",
    "SERPHERD_MYSQL_URL": "mysql://h/db",
    "SERPHERD_REDIS_URL": "redis://h",
    "SERPHERD_SECRET_KEY": "0123456789abcdef" * 2,
}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SERPHERD_SECRET_KEY", ""),
        ("SERPHERD_SECRET_KEY", "too-short-0123456789"),
        ("SERPHERD_SECRET_KEY", "ab" * 32),
        ("SERPHERD_MONGO_URL", "mongodb://user:hunter2@host"),
        ("SERPHERD_LEASE_SECONDS", "nan"),
        ("SERPHERD_WEBHOOK_RETRY_SECONDS", "5,soon"),
        ("SERPHERD_ALLOW_NETWORKS", "10.0.0.0/99"),
        ("AUTO_MIGRATE_DATABASE", "maybe"),
        ("WEBHOOK_UPDATE_SEARCH_RESULT", "callbacks:8001"),
    ],
)
def test_a_bad_setting_is_named(name, value, tmp_path, monkeypatch):
    lines = [f"{key}={text}" for key, text in (GOOD | {name: value, "OTHER": "1"}).items()]
    (tmp_path / ".env").write_text("\n".join(lines))
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SettingsError, match=rf"^{name}: [^\n]+$") as refusal:
        load(Settings)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(("code", "waited_out"), [(211, True), (11600, True), (11000, False)])
def test_a_mongodb_that_is_starting_is_an_outage_and_not_a_fault(code, waited_out):
    assert is_outage(OperationFailure("", code)) == waited_out
