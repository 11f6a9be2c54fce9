"""Each engine's readers."""

from collections.abc import Callable

from serpherd_worker.serp import bing, google, google_images, plain, youtube
from serpherd_worker.serp.page import ResultPage

Reader = Callable[[str], ResultPage]

READERS: dict[str, Reader] = {
    "google": google.read,
    "bing": bing.read,
    "youtube": youtube.read,
    "duckduckgo": plain.read_duckduckgo,
    "brave": lambda html: plain.read("brave", html),
    "mojeek": lambda html: plain.read("mojeek", html),
    "startpage": lambda html: plain.read("startpage", html),
    "yahoo": lambda html: plain.read("yahoo", html),
}
IMAGE_READERS: dict[str, Reader] = {
    "google": google_images.read,
    "bing": bing.read_images,
    "duckduckgo": plain.read_duckduckgo_images,
}
