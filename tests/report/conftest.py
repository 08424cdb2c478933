import shutil

import pytest

from tests.report import studies

QUIET = "--disable-gpu", "--disable-background-networking", "--disable-component-update"


@pytest.fixture
def mixed(tmp_path):
    return studies.mixed(tmp_path / "mixed")


@pytest.fixture(scope="module")
def browser(needs):
    needs("chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        started = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        yield started
        started.close()


@pytest.fixture
def opened(browser):
    """Opens a page. The test fails if its script faults, or it asks for anything but its own."""
    page, faults, asked, homes = browser.new_page(), [], [], ["blob:", "data:"]
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    page.on("request", lambda request: asked.append(request.url))

    def open_(place):
        homes.append(place if isinstance(place, str) else place.as_uri())
        page.goto(homes[-1])
        page.locator("body[data-drawn]").wait_for()
        return page

    yield open_
    page.close()
    assert not faults
    assert [url for url in asked if not url.startswith(tuple(homes))] == []
