"""What a page tells search engines, in its `<meta>` tags and its `X-Robots-Tag` headers."""

import re
from collections.abc import Iterable

# `otherbot: noindex` names a robot. These take a value instead.
WITH_A_VALUE = ("unavailable_after", "max-snippet", "max-image-preview", "max-video-preview")
OUR_ROBOTS = ("robots", "googlebot", "*")
NAMED = re.compile(r"\s*([\w*-]+)\s*:(.*)")
DIRECTIVES = ("noindex", "nofollow", "noarchive", "nosnippet", "noimageindex")


def directives(values: Iterable[str]) -> list[str]:
    """Those that hold for Google. `none` is `noindex` and `nofollow`."""
    found: set[str] = set()
    for value in values:
        is_ours = True
        for part in value.lower().split(","):
            if (named := NAMED.match(part)) and named[1] not in WITH_A_VALUE:
                is_ours, part = named[1] in OUR_ROBOTS, named[2]
            elif named:
                continue
            words = re.split(r"[\s;]+", part) if is_ours else []
            found.update(words, ("noindex", "nofollow") if "none" in words else ())
    return [name for name in DIRECTIVES if name in found]
