"""Lends installed packages to a fresh environment, which saves downloading, unpacking and compiling them again.

pip still reads the requirements. It gets to see every package of the lenders, and only those that it asks for are lent.
"""

import os
import re
import shlex
import sysconfig
from importlib.metadata import distributions
from pathlib import Path

PACKAGES = Path(sysconfig.get_path("purelib"))


def packages_of(environment):
    (packages,) = environment.glob("lib/*/site-packages")
    return packages


def lend_pip(environment, lenders):
    """For an environment that is yet to be made, without a pip of its own."""
    search = os.pathsep.join(map(str, lenders))
    python, log, search = (shlex.quote(str(each)) for each in (environment / "bin/python", environment / "log", search))
    (pip := environment / "bin/pip").parent.mkdir(parents=True)
    pip.write_text(f'#!/bin/sh\nPYTHONPATH={search} exec {python} -m pip --log {log} "$@"\n')
    pip.chmod(0o755)


def lend_what_pip_asked_for(environment, lenders):
    packages = packages_of(environment)
    for name in set(re.findall(r"Requirement already satisfied: ([\w.-]+)", (environment / "log").read_text())):
        lent = next(iter(distributions(name=name, path=[*map(str, lenders)])))
        paths = [line.partition("/")[0] for line in lent.read_text("RECORD").splitlines()]
        for top in {path.partition(",")[0] for path in paths} - {"..", "__pycache__"}:
            if not (packages / top).exists():
                (packages / top).symlink_to(lent.locate_file(top))


def lend_command(name, lender, environment):
    script = environment / "bin" / name
    script.write_text((lender / "bin" / name).read_text().replace(str(lender), str(environment)))
    script.chmod(0o755)
