import os
import re
import subprocess
import sys
import tomllib
from contextlib import redirect_stdout
from io import StringIO
from itertools import groupby
from pathlib import Path
from unittest.mock import patch

import pytest

from benchmarks.served import environment
from noisecert_cli.app import main
from noisecert_service.settings import Settings
from tests.support.files import ROOT, program
from tests.support.sweeps import IS_FULL

PAGES = [ROOT / "README.md", ROOT / "models/README.md", *sorted((ROOT / "docs").glob("*.md"))]
PLAIN_COMMAND = re.compile(r"(?P<words>noisecert [\w ./,=%-]*)(?P<rest>\|.*)?")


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
def test_the_commands_and_code_run(page, printed, server, tmp_path, monkeypatch, capfd):
    """In this process and its shells. `make demo` has its own test, so `make` only says what it would do."""
    program("curl")
    (tmp_path / "models").symlink_to(ROOT / "models")
    monkeypatch.chdir(tmp_path)
    text = (ROOT / page).read_text().replace("localhost:8000", server.url.removeprefix("http://"))
    variables = environment() | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "COLUMNS": "400"}
    names = {"__name__": "__main__"}
    with patch.dict(os.environ, variables, clear=True):
        for language, code in re.findall(r"^```(sh|python)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
            if language == "python":
                exec(code, names)
            else:
                _run_script(code)
    output = capfd.readouterr().out
    assert printed in output
    for shown in re.findall(r"^```text\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        for line in shown.splitlines():
            assert re.search(_with_any_digits(line), output)


def _run_script(script):
    """A quick run spares each plain `noisecert` command a process of its own."""
    script = re.sub("^make ", f"make --dry-run -C '{ROOT}' ", script, flags=re.MULTILINE)
    lines = script.replace("\\\n", " ").splitlines()
    for command, group in groupby(lines, lambda line: None if IS_FULL else PLAIN_COMMAND.fullmatch(line)):
        if command:
            code, output = _run_here(command["words"].split())
            # The rest of the line meets the command's output and status in a real shell.
            subprocess.run(
                ["sh", "-ec", f"(cat; exit {code}) {command['rest'] or ''}"], input=output, text=True, check=True
            )
        else:
            subprocess.run(["sh", "-ec", "\n".join(group)], check=True)


def _run_here(words):
    with patch.object(sys, "argv", words), redirect_stdout(StringIO()) as output, pytest.raises(SystemExit) as stop:
        main()
    return stop.value.code or 0, output.getvalue()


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


def test_the_readme_lists_every_page():
    _, _, table = (ROOT / "README.md").read_text().partition("## The manual")
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in table] == []


def test_the_client_needs_only_the_packages_that_its_page_names():
    (named,) = re.findall("--no-deps . && pip install (.*)", (ROOT / "docs/client.md").read_text())
    required = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    others = {re.split("[<>=]", each)[0] for each in required} - set(named.split())
    # An entry of None makes a module's import fail.
    absent = {name.replace("-", "_"): None for name in others}
    code = f"import sys; sys.modules.update({absent}); from noisecert import Client, load_inputs"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)
