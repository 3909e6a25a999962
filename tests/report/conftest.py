import shutil

import pytest
from support.reports import full_audit, run_audit, run_hostile

QUIET_CHROMIUM = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="session")
def full(tmp_path_factory):
    return run_audit(tmp_path_factory.mktemp("full"), full_audit())


@pytest.fixture(scope="session")
def hostile(tmp_path_factory):
    return run_hostile(tmp_path_factory.mktemp("hostile"))


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if path is None:
        pytest.skip("Chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET_CHROMIUM)


@pytest.fixture
def opened(browser):
    """Open a report. The test fails on any console message, error, or request for something else."""
    context, trouble = browser.new_context(viewport={"width": 1280, "height": 900}, offline=True), []

    def open_report(path):
        page, address = context.new_page(), path.as_uri()
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", trouble.append)
        page.on("request", lambda request: request.url.startswith(address) or trouble.append(request.url))
        page.goto(address)
        return page

    yield open_report
    context.close()
    assert trouble == []
