"""Chromium and Firefox behind one face: show a page at a size, and run a script in it."""

import json
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

import pytest


class Chromium:
    """Through Playwright. `events` has whatever the page loaded or logged."""

    def __init__(self, page):
        self.page, self.events = page, []
        page.on("request", lambda request: request.url.startswith("data:") or self.events.append(request.url))
        for kind in ("console", "pageerror", "dialog"):
            page.on(kind, self.events.append)

    def show(self, path, width, height=657, media="screen"):
        self.events.clear()
        self.page.set_viewport_size({"width": width, "height": height})
        self.page.emulate_media(media=media)
        self.page.goto(path.as_uri())

    def run(self, function):
        return self.page.evaluate(function)


class Firefox:
    """Through Marionette, which is built in: each message is its length, a colon, and JSON."""

    def __init__(self, stream):
        self.stream = stream
        self._receive()
        self._send("NewSession")

    def _receive(self):
        return json.loads(self.stream.read(int(b"".join(iter(lambda: self.stream.read(1) or b":", b":")))))

    def _send(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        *_, error, result = self._receive()
        assert error is None, error
        return result

    def show(self, path, width, height=657, media="screen"):
        """In a frame, since a window cannot be as narrow as a phone. For print, the style sheet's media swap."""
        page = path.read_text("utf-8")
        if media == "print":
            page = page.replace("@media screen", "@media speech").replace("@media print", "@media screen")
        path.with_name("framed.html").write_text(page, "utf-8")
        frame = path.with_name("frame.html")
        frame.write_text(f'<iframe src="framed.html" width="{width}" height="{height}"></iframe>')
        self._send("Navigate", url=frame.as_uri())
        self._send("SwitchToFrame", id=0)

    def run(self, function):
        return self._send("ExecuteScript", script=f"return ({function})()", args=[])["value"]


@contextmanager
def chromium(folder):
    sync_api, program = pytest.importorskip("playwright.sync_api"), shutil.which("chromium")
    if program is None:
        pytest.skip("Chromium is not installed")
    with sync_api.sync_playwright() as playwright:
        yield Chromium(playwright.chromium.launch(executable_path=program).new_page())


@contextmanager
def firefox(folder):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if program is None:
        pytest.skip("Firefox is not installed")
    (folder / "user.js").write_text('user_pref("marionette.port", 0);')  # any free port, which it writes to a file
    words = [program, "--headless", "--marionette", "--no-remote", "--profile", folder]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            port, deadline = folder / "MarionetteActivePort", time.monotonic() + 120
            while not (port.exists() and port.read_text()):
                if process.poll() is not None or time.monotonic() > deadline:
                    pytest.skip("Firefox does not start here")
                time.sleep(0.1)
            with socket.create_connection(("127.0.0.1", int(port.read_text())), 120) as link, link.makefile("rwb") as f:
                yield Firefox(f)
        finally:
            process.terminate()
