from serpherd_core.domain.proxies import ProxyRecord, after_result
from tests.kit.given import T0, at


def test_a_proxy_rests_longer_after_each_captcha_until_it_succeeds():
    record, now, rests = ProxyRecord(), T0, []
    for status in (*[-3] * 8, 1, -3):
        record = after_result(record, status, now, first_rest=60)
        rests.append((record.rest_until - now).total_seconds())
        now = record.rest_until
    assert rests == [60, 120, 240, 480, 960, 1920, 3600, 3600, 0, 60]


def test_captchas_from_requests_already_under_way_do_not_lengthen_the_rest():
    resting = after_result(ProxyRecord(), -3, T0, 60)
    assert after_result(resting, -3, at(1), 60) == resting._replace(captchas=2)
