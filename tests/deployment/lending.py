"""Lends this environment's packages to a fresh one, which saves downloading and unpacking them again.

pip still reads the requirements. It gets to see every package here, and only those that it asks for are lent.
"""

import re
import shlex
import sysconfig
from importlib.metadata import distribution
from pathlib import Path

PACKAGES = Path(sysconfig.get_path("purelib"))


def lend_pip(environment):
    """For an environment that is yet to be made, without a pip of its own."""
    python, log, packages = (
        shlex.quote(str(each)) for each in (environment / "bin/python", environment / "log", PACKAGES)
    )
    (pip := environment / "bin/pip").parent.mkdir(parents=True)
    pip.write_text(f'#!/bin/sh\nPYTHONPATH={packages} exec {python} -m pip --log {log} "$@"\n')
    pip.chmod(0o755)


def lend_what_pip_asked_for(environment):
    (packages,) = environment.glob("lib/*/site-packages")
    for name in set(re.findall(r"Requirement already satisfied: ([\w.-]+)", (environment / "log").read_text())):
        for top in {file.parts[0] for file in distribution(name).files} - {"..", "__pycache__"}:
            if not (packages / top).exists():
                (packages / top).symlink_to(PACKAGES / top)
