"""What compose makes of our files, in a folder that has its own `.env`."""

import json
import os
import shutil
import subprocess

from tests.support.files import ROOT, program

CPU = "COMPOSE_FILE=docker-compose.yml:docker/compose.cpu.yml"


def config(folder, *lines):
    """The lines are added to `.env`."""
    shutil.copytree(ROOT / "docker", folder / "docker", dirs_exist_ok=True)
    shutil.copy(ROOT / "docker-compose.yml", folder)
    with (folder / ".env").open("a") as settings:
        settings.writelines(f"{line}\n" for line in lines)
    command = [program("docker-compose"), "config", "--format", "json"]
    clean = {name: value for name, value in os.environ.items() if not name.startswith(("NOISECERT_", "COMPOSE_"))}
    return subprocess.run(command, cwd=folder, env=clean, capture_output=True, text=True)


def services(folder, *lines):
    done = config(folder, *lines)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["services"]
