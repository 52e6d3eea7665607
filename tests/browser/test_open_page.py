"""Checks that `open_page` detects the errors that every browser test relies on it to report."""

from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from tests.support.browser import open_page

pytestmark = [pytest.mark.browser, pytest.mark.shared_server]


class NoContentHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(HTTPStatus.NO_CONTENT)
        self.end_headers()


@pytest.fixture
def other_origin():
    with ThreadingHTTPServer(("127.0.0.1", 0), NoContentHandler) as mock_server:
        Thread(target=mock_server.serve_forever).start()
        yield f"http://127.0.0.1:{mock_server.server_port}"
        mock_server.shutdown()


def run_script(browser, server, script):
    with open_page(browser, server, "/healthz") as page:
        page.evaluate(script)
        page.wait_for_timeout(200)


def test_open_page_fails_on_console_error(browser, server):
    with pytest.raises(AssertionError, match="broken"):
        run_script(browser, server, "console.error('broken')")


def test_open_page_fails_on_external_request(browser, server, other_origin):
    with pytest.raises(AssertionError, match="external request"):
        run_script(browser, server, f"location = '{other_origin}/'")


def test_open_page_does_not_inherit_cookies_or_local_storage(browser, server):
    run_script(browser, server, "document.cookie = 'language=zh'; localStorage.territory = 7")
    with open_page(browser, server, "/healthz") as page:
        assert "language" not in page.evaluate("document.cookie")
        assert page.evaluate("localStorage.length") == 0
