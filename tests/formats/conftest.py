import pytest

from tests.formats.engine import results


@pytest.fixture
async def worker(new_worker):
    return await new_worker(results)
