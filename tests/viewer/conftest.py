import html
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

import pytest
from report.conftest import browser  # noqa: F401
from support.loans import QUALIFIED, SAME_PRICE, loan_audit
from support.reports import labelled, patchy, run_audit, run_hostile, steady, swayed


class Viewing:
    """The real command, and a client for the address that it printed."""

    def __init__(self, process):
        self.process, self.address = process, process.stdout.readline().strip()
        parts = urlsplit(self.address)
        self.port, self.token = parts.port, parts.query.removeprefix("token=")

    def ask(self, target, method="GET", **headers):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=60)
        connection.request(method, target, headers=headers)
        response = connection.getresponse()
        response.text = response.read().decode()
        connection.close()
        return response

    def get(self, path, **query):
        return self.ask(f"{path}?{urlencode({'token': self.token, **query}, doseq=True)}")

    def listed(self, kind="pairs", **filters):
        """Return the name and case of each row, over all the pages."""
        page, found = self.get(f"/{kind}", **filters), []
        while True:
            assert page.status == 200, page.text
            found += [(name, int(case)) for name, case in re.findall(r'href="/\w+/([\w-]+)/(\d+)', page.text)]
            if not (following := re.search(r'href="([^"]+)" rel="next"', page.text)):
                return found
            page = self.ask(html.unescape(following[1]))

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        return self.process.communicate(timeout=30)


@pytest.fixture(scope="session")
def viewing():
    @contextmanager
    def view(folder, options=("--no-browser",), env=None):
        command = [sys.executable, "-m", "samefacts", "view", str(folder), *options]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True, env=env) as process:
            try:
                yield Viewing(process)
            finally:
                process.kill()

    return view


@pytest.fixture(scope="session")
def loans(tmp_path_factory):
    rules = {"qualified": QUALIFIED, "same_price": SAME_PRICE}
    settings = loan_audit(labelled(steady, swayed, patchy), rules=rules, n=130)
    return run_audit(
        tmp_path_factory.mktemp("loans"), settings | {"groups": [{"column": "age", "bands": [40]}]}
    )


@pytest.fixture(scope="session")
def hostile_run(tmp_path_factory):
    return run_hostile(tmp_path_factory.mktemp("hostile"))


@pytest.fixture(scope="session")
def viewer(viewing, loans):
    with viewing(loans.report.parent) as started:
        yield started
