"""Remake docs/images/report.png, the top of the houses report. It needs playwright, and chromium on the PATH."""

import io
import shutil
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import betahat as bh

TARGET = Path(__file__).parent.parent / "docs" / "images" / "report.png"
WIDTH = 1000

with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    report = Path(folder, "houses.html")
    bh.fit("log(price) ~ age * type + log(area)", "example:houses").report(report)
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": WIDTH, "height": 1600}, device_scale_factor=1.5)
    page.goto(report.as_uri())
    last = page.locator(".alarm").nth(1).bounding_box()
    shot = page.screenshot(clip={"x": 0, "y": 0, "width": WIDTH, "height": last["y"] + last["height"] + 6})
Image.open(io.BytesIO(shot)).convert("RGB").save(TARGET, optimize=True)
