"""The four devices that the browser poses as."""

from dataclasses import dataclass
from typing import Any

CHROME = "AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{major}.0.0.0"


@dataclass(frozen=True)
class Device:
    user_agent: str  # with `{major}` for the browser's real version
    platform: str  # `navigator.platform`
    system: tuple[str, str] | None  # name and version in client hints, which iOS does not send
    width: int
    height: int
    scale: float
    is_mobile: bool = False

    def context_options(self, version: str) -> dict[str, Any]:
        return {
            "user_agent": self.user_agent.format(major=version.partition(".")[0]),
            "viewport": {"width": self.width, "height": self.height},
            "device_scale_factor": self.scale,
            "is_mobile": self.is_mobile,
            "has_touch": self.is_mobile,
        }

    def override(self, version: str, languages: str) -> dict[str, Any]:
        """For `Emulation.setUserAgentOverride`, so that headers and scripts agree."""
        override = {
            "userAgent": self.context_options(version)["user_agent"],
            "acceptLanguage": languages,
            "platform": self.platform,
        }
        if self.system:
            override["userAgentMetadata"] = {
                "platform": self.system[0],
                "platformVersion": self.system[1],
                "architecture": "" if self.is_mobile else "x86",
                "model": "Pixel 8" if self.is_mobile else "",
                "mobile": self.is_mobile,
            }
        return override


# By a task's `device` and `device_os`.
DEVICES = {
    ("desktop", 0): Device(
        f"Mozilla/5.0 (Windows NT 10.0; Win64; x64) {CHROME} Safari/537.36",
        *("Win32", ("Windows", "15.0.0"), 1536, 730, 1),
    ),
    ("desktop", 1): Device(
        f"Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) {CHROME} Safari/537.36",
        *("MacIntel", ("macOS", "15.5.0"), 1440, 790, 1),
    ),
    ("mobile", 0): Device(
        f"Mozilla/5.0 (Linux; Android 10; K) {CHROME} Mobile Safari/537.36",
        *("Linux armv81", ("Android", "15.0.0"), 412, 839, 2.625, True),
    ),
    ("mobile", 1): Device(
        "Mozilla/5.0 (iPhone; CPU iPhone OS 18_5 like Mac OS X) AppleWebKit/605.1.15 "
        "(KHTML, like Gecko) CriOS/{major}.0.0.0 Mobile/15E148 Safari/604.1",
        *("iPhone", None, 393, 659, 3, True),
    ),
}
