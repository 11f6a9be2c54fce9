"""One running browser: its driver, its display and its processes."""

import asyncio
import os
from collections.abc import Awaitable
from contextlib import AsyncExitStack, suppress
from typing import Self

import psutil
import structlog
from patchright.async_api import Browser, Error, async_playwright

from serpherd_core.net.timeouts import cleanup_timeout
from serpherd_worker.browser.display import virtual_display
from serpherd_worker.browser.programs import Programs
from serpherd_worker.protocol import TaskError

START_SECONDS = 45
ANSWER_SECONDS = 10
ARGUMENTS = (
    # All requests go through the relay, so the browser itself can look up and reach nothing.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    # There is no GPU to draw with, and drawing in software would cost more than the search.
    "--disable-gpu",
)
# Every page's text passes through the driver, whose heap would otherwise grow before it collects.
DRIVER_HEAP = "--max-old-space-size=192 --max-semi-space-size=2"
# The browser runs strangers' scripts, so it gets none of the worker's secrets.
VARIABLES = ("PATH", "HOME", "TMPDIR", "TZ", "LANG", "DISPLAY", "XAUTHORITY", "WAYLAND_", "XDG_")

log = structlog.get_logger()


class Chromium:
    browser: Browser

    def __init__(self) -> None:
        self._exits = AsyncExitStack()
        self._process: psutil.Process | None = None
        self._is_broken = False

    @classmethod
    async def start(cls, programs: Programs) -> Self:
        """Raises TaskError."""
        self = cls()
        try:
            async with asyncio.timeout(START_SECONDS):
                await self._launch(programs)
        except BaseException as error:
            await self.stop()
            if not isinstance(error, Error | OSError):
                raise
            log.error(
                "the browser did not start", program=programs.browser, cause=str(error)[:4000]
            )
            raise TaskError("The browser did not start; see the worker's log.") from None
        log.info("browser started", version=self.browser.version)
        return self

    async def _launch(self, programs: Programs) -> None:
        env = {name: value for name, value in os.environ.items() if name.startswith(VARIABLES)}
        arguments = list(ARGUMENTS)
        if programs.xvfb:
            env |= await self._exits.enter_async_context(virtual_display(programs.xvfb))
            arguments.append("--ozone-platform=x11")
        os.environ.setdefault("NODE_OPTIONS", DRIVER_HEAP)
        driver = await self._exits.enter_async_context(async_playwright())

        def launch(sandbox: bool) -> Awaitable[Browser]:
            return driver.chromium.launch(
                executable_path=programs.browser,
                headless=False,
                args=arguments,
                env={**env},
                chromium_sandbox=sandbox,
                handle_sigint=False,
            )

        try:
            self.browser = await launch(sandbox=os.geteuid() != 0)  # root cannot have one
        except Error as error:
            if "sandbox" not in str(error).lower():
                raise
            log.warning("this machine allows the browser no sandbox, so it runs without")
            self.browser = await launch(sandbox=False)
        session = await self.browser.new_browser_cdp_session()
        processes = (await session.send("SystemInfo.getProcessInfo"))["processInfo"]
        pid = next(each["id"] for each in processes if each["type"] == "browser")
        # A browser in a container of its own, such as Flatpak's, names a pid that is not ours.
        family = psutil.Process().children(recursive=True)
        self._process = next((each for each in family if each.pid == pid), None)

    @property
    def is_alive(self) -> bool:
        return not self._is_broken and self.browser.is_connected()

    async def tidy(self, closing: Awaitable[object]) -> None:
        """Waits for a page or a context to close. A browser that cannot do that is killed."""
        try:
            async with cleanup_timeout(ANSWER_SECONDS):
                with suppress(Error):
                    await closing
        except Exception:  # silence, or the driver's own death
            self.kill()

    def kill(self) -> None:
        self._is_broken = True
        if self._process:
            with suppress(psutil.Error):
                for process in (*self._process.children(recursive=True), self._process):
                    with suppress(psutil.Error):
                        process.kill()

    async def stop(self) -> None:
        if hasattr(self, "browser"):
            await self.tidy(self.browser.close())
        self.kill()
        with suppress(Exception):  # the driver may have died
            await self._exits.aclose()
