"""A real `noisecert serve`, whose processes can be found and killed."""

import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import IO, Self

import httpx
import psutil

COMMAND = [sys.executable, "-m", "noisecert_cli"]
WORDS = {"worker": "noisecert_cli worker", "child": "spawn_main", "API": "stack.api", "Redis": "-server"}
"""By which each kind of process is known."""


def environment(**settings: object) -> dict[str, str]:
    clean = {name: value for name, value in os.environ.items() if not name.startswith("NOISECERT_")}
    return clean | {f"NOISECERT_{name.upper()}": str(value) for name, value in settings.items()}


def peak_bytes(pid: int | str = "self") -> int:
    """Gives the most memory that a process has held. It needs Linux."""
    (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return 1024 * int(kilobytes)


class Served:
    def __init__(
        self, folder: Path, workers: int = 1, *, port: int = 0, log: IO[str] | None = None, **settings: object
    ) -> None:
        self.folder = folder
        self.process = subprocess.Popen(
            [*COMMAND, "serve", "--port", str(port), "--workers", str(workers), "--data-dir", str(folder)],
            env=environment(**{"log_level": "error", **settings}),
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
        )
        if not (self.process.stdout and (ready := re.search(r"http://\S+", self.process.stdout.readline()))):
            raise RuntimeError("the server did not start")
        self.url = ready[0]
        self.http = httpx.Client(base_url=self.url, timeout=650, trust_env=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.http.close()
        self.process.terminate()
        self.process.communicate(timeout=60)

    def processes(self, word: str = "") -> list[psutil.Process]:
        """The processes under this server whose command line has the word."""
        found = []
        for each in psutil.Process(self.process.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if each.status() != psutil.STATUS_ZOMBIE and word in " ".join(each.cmdline()):
                    found.append(each)
        return found

    def kill_all(self) -> None:
        family = self.processes()
        self.process.kill()
        for each in family:
            with suppress(psutil.NoSuchProcess):
                each.kill()
        self.process.communicate()
