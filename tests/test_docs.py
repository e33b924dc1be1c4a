import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.served import environment
from noisecert_service.settings import Settings
from tests.support.files import ROOT, program
from tests.support.sweeps import IS_FULL

PAGES = [ROOT / "README.md", ROOT / "models/README.md", *sorted((ROOT / "docs").glob("*.md"))]
PRELUDE = """
import subprocess
import sys

def run_noisecert(words):
    from noisecert_cli.app import main

    sys.argv = words
    try:
        main()
    except SystemExit as stop:
        if stop.code:
            raise
"""


@pytest.mark.parametrize(
    ("page", "printed"),
    [
        ("README.md", '"finding":"Half of the 19 certified inputs'),
        ("docs/example-images.md", "19 of 20 inputs are safe: each changes class at most 1 time in 1,000,000,000."),
        ("docs/example-sensors.md", "stand Gaussian noise of standard deviation"),
        ("docs/pipelines.md", "No noise was put on the categories in site"),
        ("docs/example-regressor.md", "The gate failed with status 1."),
    ],
)
def test_the_commands_and_code_run(page, printed, server, tmp_path):
    """In one Python process and its shells. `make demo` has its own test, so `make` only says what it would do."""
    program("curl")
    (tmp_path / "models").symlink_to(ROOT / "models")
    text = (ROOT / page).read_text().replace("localhost:8000", server.url.removeprefix("http://"))
    steps = [PRELUDE]
    for language, code in re.findall(r"^```(sh|python)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        steps.append(code if language == "python" else _as_python(code))
    variables = environment() | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "COLUMNS": "400"}
    output = subprocess.check_output([sys.executable, "-c", "\n".join(steps)], cwd=tmp_path, env=variables, text=True)
    assert printed in output
    for shown in re.findall(r"^```text\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        for line in shown.splitlines():
            assert re.search(_with_any_digits(line), output)


def _as_python(script):
    """Turns a block of shell commands into Python. Plain `noisecert` commands share one process in a quick run."""
    commands = script.replace("\\\n", " ").splitlines()
    if not IS_FULL and all(re.fullmatch(r"noisecert [\w ./,=%-]*", command) for command in commands):
        return "\n".join(f"run_noisecert({command.split()!r})" for command in commands)
    script = re.sub("^make ", f"make --dry-run -C '{ROOT}' ", script, flags=re.MULTILINE)
    return f"subprocess.run(['sh', '-ec', {script!r}], check=True)"


def _with_any_digits(line):
    """Makes a pattern of a line of output. A radius's later digits may differ from one CPU to another."""
    return " +".join(re.sub(r"(\\\.\d\d)\d+", r"\1\\d*", re.escape(word)) for word in line.split())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall("^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_every_setting_is_described():
    text = (ROOT / "docs/operations.md").read_text()
    assert [name for name in Settings.model_fields if f"`{name.upper()}`" not in text] == []
