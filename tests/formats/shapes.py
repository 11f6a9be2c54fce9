"""The name and the JSON type of each field of a reply.

`shapes.json` has those that real saved replies of each service show, and says whose replies.
"""

import json
from pathlib import Path

REAL = json.loads(Path(__file__).with_name("shapes.json").read_text())
NAMES = {str: "string", int: "integer", float: "number", bool: "boolean"}


def fields(value, path=""):
    """Pairs such as `("organic[].position", "integer")`."""
    if isinstance(value, dict):
        for name, each in value.items():
            yield from fields(each, f"{path}.{name}".lstrip("."))
    elif isinstance(value, list):
        for each in value:
            yield from fields(each, f"{path}[]")
    elif value is not None:
        yield path, NAMES[type(value)]
