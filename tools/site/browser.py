"""Serve a folder on this computer and open it in headless Chromium."""

import os
import shutil
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

from ..pages.book import BookError

NO_CHROMIUM = "Chromium is not on PATH: install it, or set CHROMIUM to it or to Chrome."
PHONE_WIDTH = 390


class QuietHandler(SimpleHTTPRequestHandler):
    def end_headers(self) -> None:
        self.send_header("Cache-Control", "no-cache")  # so that a reload shows the latest build
        super().end_headers()

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def serve(folder: Path) -> Iterator[str]:
    """Yield the address at which the folder is served."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


def serve_until_stopped(folder: Path) -> None:
    with serve(folder) as address, suppress(KeyboardInterrupt):
        print(f"The book is at {address} until you press Ctrl+C.", flush=True)
        webbrowser.open(address)
        threading.Event().wait()


def find_chromium() -> str | None:
    return shutil.which(os.environ.get("CHROMIUM", "chromium"))


@contextmanager
def chromium() -> Iterator[Browser]:
    if not (program := find_chromium()):
        raise BookError(NO_CHROMIUM)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=["--disable-gpu", "--disable-quic"]
        )


def visit(tab: Page, address: str) -> None:
    """Open a page, and wait until its maths is typeset."""
    tab.goto(address)
    tab.evaluate("async () => { await window.MathJax?.startup?.promise }")
    tab.evaluate("async () => { await document.fonts.ready }")
