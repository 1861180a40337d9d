"""Follow the tutorials and draw their pictures. Needs Chromium and the `test` extra.

python examples/tutorial_pictures.py
"""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from drawing import FIGURES
from playwright.sync_api import sync_playwright


def follow(tutorial, scratch):
    """Run its commands, all but the labelling page, and return the folder that they end in."""
    text = (FIGURES.parent / "tutorials" / f"{tutorial}.md").read_text(encoding="utf-8")
    lines = "".join(re.findall(r"^```sh\n(.*?)^```", text, re.M | re.S)).splitlines()
    script = "\n".join(line for line in lines if not line.startswith("fewmark label"))
    subprocess.run(["sh", "-ec", script], cwd=scratch, check=True)
    return Path(scratch, re.search(r"^cd (.*)", script, re.M)[1])


with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1240, "height": 640})
    leaves = follow("photos", scratch)
    page.goto((leaves / "report.html").as_uri())
    page.screenshot(path=FIGURES / "tutorial-report.jpg", quality=80)
    shutil.copy(leaves / "analysis/figures/scores.svg", FIGURES / "tutorial-scores.svg")
    for tutorial in ("volumes", "meshes"):
        page.goto((follow(tutorial, scratch) / "report.html").as_uri())
        page.click("#fits figure")
        page.locator("dialog").screenshot(path=FIGURES / f"tutorial-{tutorial}.jpg", quality=80)
