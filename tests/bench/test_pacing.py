import pytest

from bench.pacing.simulated import HARDER, SCENES, play

QUICK = "Sliding window, 0.5 that halves"


@pytest.mark.parametrize(
    "name", [n if n == QUICK else pytest.param(n, marks=pytest.mark.system) for n in SCENES]
)
def test_the_learnt_pace_gets_most_results_with_few_captchas(name):
    outcome = play(SCENES[name], seed=1)
    assert outcome.of_possible >= 0.8
    assert outcome.captcha_share <= 0.05


@pytest.mark.parametrize("name", ["10% at any rate, 10 proxies", "20% at any rate, no proxy"])
@pytest.mark.system
def test_captchas_that_come_at_any_pace_do_not_bring_it_to_a_standstill(name):
    assert play(HARDER[name], seed=1).of_possible >= 0.5
