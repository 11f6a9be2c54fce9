"""Real result pages, from the folder that SERPHERD_TEST_SERPS names.

Its `expected.json` maps each page's path, `ENGINE/NAME`, to what is known of it: `status`, and
perhaps `organic` (the links), `organic_count` and `features`.
"""

import gzip
import json
import os
from pathlib import Path

FOLDER = Path(os.environ.get("SERPHERD_TEST_SERPS", ""))
PAGES = json.loads((FOLDER / "expected.json").read_text()) if FOLDER.name else {}
# Its source counts the featured snippet as a result, which on its other pages it does not.
if featured := PAGES.get("google/mobile-featured.html.gz"):
    featured["organic_count"] -= 1


def text_of(name):
    return gzip.decompress((FOLDER / name).read_bytes()).decode()
