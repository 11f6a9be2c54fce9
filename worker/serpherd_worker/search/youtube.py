"""Finding YouTube's videos among ordinary results."""

from collections.abc import Iterable

from serpherd.text import points_to
from serpherd_worker.search.backend import Hit

VIDEO_PATHS = ("youtube.com/watch", "youtube.com/shorts", "youtu.be")


def is_video(link: str) -> bool:
    return any(points_to(link, path) for path in VIDEO_PATHS)


def only_videos(hits: Iterable[Hit]) -> list[Hit]:
    return [hit for hit in hits if is_video(hit.link)]
