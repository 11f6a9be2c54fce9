"""The console as a browser reaches it: by plain HTTP, and in Chromium."""

import shutil

import pytest
from playwright.async_api import async_playwright, expect

# With these, Chromium reaches for nothing but the pages that a test opens.
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


@pytest.fixture(scope="session")
def login(stack):
    return {"email": stack.info.admin_email, "password": stack.info.admin_password}


@pytest.fixture(scope="session")
async def chromium():
    program = shutil.which("chromium")
    assert program, "chromium is not on PATH; install Debian's package"
    expect.set_options(timeout=20_000)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=program, args=QUIET)
        yield browser
        await browser.close()


@pytest.fixture
async def page(chromium, stack, admin, login):
    """A tab in which the admin has logged in. Any error in the browser fails the test."""
    async with await chromium.new_context(base_url=stack.info.api_url) as context:
        page, errors = await context.new_page(), []
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error.message))
        await page.goto("/")
        await page.get_by_label("Email").fill(login["email"])
        await page.get_by_label("Password").fill(login["password"])
        await page.keyboard.press("Enter")
        await expect(page.get_by_role("heading", name="Overview")).to_be_visible()
        yield page
    assert errors == []
