import pytest

from serpherd.models import Serp
from serpherd_worker.trial import read_page
from tests.worker.corpus import FOLDER, PAGES


@pytest.mark.parametrize("name", PAGES)
def test_a_real_page_is_read_as_its_source_read_it(name):
    expected = PAGES[name]
    result = read_page((FOLDER / name).read_bytes(), name.partition("/")[0], False)
    serp = Serp.model_validate(result.search_data or {})
    links = [hit.link for hit in serp.organic or serp.videos]
    assert result.status == expected.get("status", 1)
    assert links == expected.get("organic", links)
    assert len(links) == expected.get("organic_count", len(links))
    assert serp.model_fields_set >= set(expected.get("features", ()))
