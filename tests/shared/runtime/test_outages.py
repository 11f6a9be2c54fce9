import pytest
from pymongo.errors import OperationFailure

from serpherd_core.runtime.outages import is_outage


@pytest.mark.parametrize(
    ("code", "waited_out"), [(211, True), (11600, True), (11601, True), (11000, False)]
)
def test_a_mongodb_that_is_starting_is_an_outage_and_not_a_fault(code, waited_out):
    assert is_outage(OperationFailure("", code)) == waited_out
