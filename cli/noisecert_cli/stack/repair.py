"""Repairs a private Redis's append-only file with Redis's own checker, after keeping a copy of it."""

import shutil
import subprocess
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from noisecert.errors import DamagedFileError, NotFoundError, UnavailableError
from noisecert.schemas.storage import amount
from noisecert_cli.stack.private_redis import find_server, locked_folder

_CHECKER = "redis-check-aof"


class Repair(NamedTuple):
    copy: Path
    dropped_bytes: int


def repair(data_dir: Path) -> Repair | None:
    """Cuts the file off where the damage begins. It gives None if there is none."""
    _index(data_dir / "redis")
    with locked_folder(data_dir) as (folder, _):
        index = _index(folder)
        if (checked := _check(index)).returncode == 0:
            return None
        if "FATAL CONFIG FILE ERROR" in checked.stdout:  # A launcher script has started the server itself.
            raise UnavailableError(f"found no {_CHECKER} beside {find_server()}; `make redis` installs it")
        copy = _keep_copy(folder)
        length = _length(folder)
        fixed = _check(index, "--fix")
        if _check(index).returncode:
            last_words = fixed.stdout.strip().rpartition("\n")[2]
            raise DamagedFileError(
                f"Redis's checker cannot repair {index} ({last_words}). It can only cut off the end of the newest "
                f"file, so restore {data_dir} from a backup. The files as they were are in {copy}"
            )
        return Repair(copy, length - _length(folder))


def _index(folder: Path) -> Path:
    """Redis 7 keeps several files, which a manifest lists. Redis 6 keeps one."""
    for path in (folder / "appendonlydir/appendonly.aof.manifest", folder / "appendonly.aof"):
        if path.is_file():
            return path
    raise NotFoundError(f"there is no append-only file in {folder}; check --data-dir")


def _check(index: Path, *flags: str) -> subprocess.CompletedProcess[str]:
    """The server's own program is the checker if it is started under that name, so their versions match."""
    server = Path(find_server())
    return subprocess.run(
        [_CHECKER, *flags, index],
        executable=shutil.which(_CHECKER, path=server.parent) or server,
        cwd=index.parent,
        input="y\n",
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        check=False,
    )


def _keep_copy(folder: Path) -> Path:
    copy = folder.with_name(f"redis-before-repair-{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}")
    if (length := _length(folder)) > shutil.disk_usage(folder).free:
        raise UnavailableError(f"the disk has no room for a copy of {folder}; free {amount(length)} and try again")
    shutil.copytree(folder, copy, ignore=shutil.ignore_patterns("socket", "lock", "address", "log"))
    return copy


def _length(folder: Path) -> int:
    return sum(each.stat().st_size for each in folder.rglob("appendonly.aof*"))
