"""Makes the viewer's pictures in headless Chromium: python docs/images/viewer.py"""

import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

import jostle
from jostle import demos

FLAGS = "--disable-gpu --disable-quic --disable-background-networking --enable-unsafe-swiftshader"

dominoes = demos.dominoes()
dominoes.sleep = True
pictures = {"sleepers": (dominoes, 400, "Sleepers"), "forces": (demos.pyramid(), 10, "Contact forces")}

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS.split())
    page = browser.new_page(viewport={"width": 880, "height": 520})
    for name, (world, steps, switch) in pictures.items():
        with jostle.view(world, port=0, paused=True, block=False) as viewer:
            world.step(steps)
            page.goto(f"{viewer.url}/?fixedDpr=1")
            page.add_style_tag(content=".mantine-Notification-root {display: none}")  # about software WebGL
            page.get_by_label(switch).click()
            page.wait_for_timeout(5000)
            page.screenshot(path=Path(__file__).with_name(f"viewer-{name}.jpg"), quality=80)
