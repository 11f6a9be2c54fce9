"""Each engine's readers."""

from collections.abc import Callable

from serpherd_worker.serp import bing, google, google_images, http_engines, youtube
from serpherd_worker.serp.page import ResultPage

Reader = Callable[[str], ResultPage]

READERS: dict[str, Reader] = {
    "google": google.read,
    "bing": bing.read,
    "youtube": youtube.read,
    "duckduckgo": http_engines.read_duckduckgo,
    "brave": lambda html: http_engines.read("brave", html),
    "mojeek": lambda html: http_engines.read("mojeek", html),
    "startpage": lambda html: http_engines.read("startpage", html),
    "yahoo": lambda html: http_engines.read("yahoo", html),
}
IMAGE_READERS: dict[str, Reader] = {
    "google": google_images.read,
    "bing": bing.read_images,
    "duckduckgo": http_engines.read_duckduckgo_images,
}
