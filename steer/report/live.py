"""Serves the page on loopback, and the study as it is now whenever the page asks.

Every user of a host can reach its loopback, so each request must begin with a secret token.
"""

import contextlib
import hashlib
import re
import secrets
import threading
from dataclasses import replace
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs

import msgspec

from steer.errors import SteerError
from steer.report import html, size_budget
from steer.report.fits import LatestFits
from steer.report.summary import Summariser

# A site that points its own name at 127.0.0.1 still sends that name. A tunnel may change the port.
_OUR_NAMES = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
_HTML, _JSON, _TEXT, _CSV = "text/html", "application/json", "text/plain", "text/csv"
_PACKERS = {"/run": size_budget.pack_in_full, "/curves": size_budget.pack_curves}
_TOKEN_BYTES = 16
_ETAG_LENGTH = 32
_REFUSAL = "open the whole address that `steer report --live` printed"


class ReportServer(ThreadingHTTPServer):
    """The server behind `steer report --live`. Its page opens on the run named `first`."""

    def __init__(self, study: Path, port: int = 0, first: str = "") -> None:
        self._summariser, self._first = Summariser(study), first
        self._fits = LatestFits()
        self._lock = threading.Lock()  # one request at a time reads the study
        self._token = secrets.token_hex(_TOKEN_BYTES)
        self._summary = self._summariser.summary()
        html.check_runs(self._summary, [first] if first else [])
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise SteerError(
                f"port {port} cannot be used ({error.strerror}); name another, or leave --port out"
            ) from None

    @property
    def address(self) -> str:
        return f"http://127.0.0.1:{self.server_port}/{self._token}/"

    def admits(self, token: str) -> bool:
        return secrets.compare_digest(token.encode(), self._token.encode())

    def answer(self, path: str, query: str) -> tuple[str, str] | None:
        """The kind of content, and the content. No part of a request ever becomes a path."""
        with self._lock:
            if path == "/results.csv":
                return _CSV, self._summary.results.csv()
            if path in _PACKERS:
                name = "".join(parse_qs(query).get("name", ()))
                if not any(record.run == name for record in self._summary.records):
                    return None
                packed = _PACKERS[path](self._summary.spec, self._summariser.store, name)
                return _JSON, msgspec.json.encode(packed).decode()
            if path not in ("/", "/content"):
                return None
            self._summary = self._summariser.summary()
            fits = self._fits.of(self._summary.results, self._summary.standings)
            summary = replace(self._summary, fits=fits)
            if path == "/":
                return _HTML, html.page(summary, {}, self._first, live=True)
            return _HTML, html.content(summary)


class _Handler(BaseHTTPRequestHandler):
    server: ReportServer
    timeout = 60  # seconds

    def do_GET(self) -> None:
        whole_path, _, query = self.path.partition("?")
        token, slash, path = whole_path.removeprefix("/").partition("/")
        by_our_name = _OUR_NAMES.fullmatch(self.headers.get("Host", ""))
        if not (by_our_name and self.server.admits(token)):
            return self._send(HTTPStatus.FORBIDDEN, _TEXT, _REFUSAL)
        try:
            found = self.server.answer(slash + path, query)
        except (SteerError, OSError) as error:  # such as study.yaml, half edited
            return self._send(HTTPStatus.SERVICE_UNAVAILABLE, _TEXT, str(error))
        if found is None:
            return self._send(HTTPStatus.NOT_FOUND, _TEXT, _REFUSAL)
        return self._send(HTTPStatus.OK, *found)

    def send_error(self, code: int, message: str | None = None, explain: str | None = None) -> None:
        """Leave out the usual text, which repeats the request and so its token."""
        super().send_error(code)

    def _send(self, status: HTTPStatus, kind: str, text: str) -> None:
        body = text.encode()
        tag = f'"{hashlib.sha256(body).hexdigest()[:_ETAG_LENGTH]}"'
        if status == HTTPStatus.OK and self.headers.get("If-None-Match") == tag:
            status, body = HTTPStatus.NOT_MODIFIED, b""
        headers = {
            "Content-Type": f"{kind}; charset=utf-8",
            "Content-Length": str(len(body)),
            "ETag": tag,
            "Cache-Control": "no-store",
            "Referrer-Policy": "no-referrer",
            "X-Content-Type-Options": "nosniff",
            "X-Frame-Options": "DENY",
        }
        with contextlib.suppress(ConnectionError):  # the reader has closed the tab
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """The page asks every few seconds."""
