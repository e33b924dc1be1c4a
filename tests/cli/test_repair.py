import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from noisecert import DamagedFileError, NotFoundError, UnavailableError
from noisecert_cli.commands.storage import repair
from noisecert_cli.stack import running_stack
from noisecert_cli.stack.private_redis import find_server, private_redis
from noisecert_service.settings import Settings
from tests.support.files import ROOT
from tests.support.server import answering, eventually


@contextmanager
def running(folder):
    with private_redis(folder) as private, subprocess.Popen(private.program.command) as process:
        try:
            yield eventually(lambda: answering(private.url))
        finally:
            process.terminate()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A data folder whose Redis has `old` in its base file, and `early`, `middle` and `late` after it."""
    if (server := Path(find_server())).read_bytes().startswith(b"#!"):  # It is a launcher that `make` wrote.
        (launcher := tmp_path / "redis-server").symlink_to(server)
        unpacked = server.read_text().partition('exec "')[2].partition("/.redis/")[0] + "/.redis"
        subprocess.run(
            [ROOT / "scripts/install-redis", unpacked, tmp_path], env={"PATH": f"{tmp_path}:/bin"}, check=True
        )
        monkeypatch.setattr("noisecert_cli.stack.repair.find_server", lambda: str(launcher))
    with running(tmp_path) as redis:
        redis.set("old", 1)
        redis.bgrewriteaof()
        eventually(lambda: not redis.info()["aof_rewrite_in_progress"])
        for name in ("early", "middle", "late"):
            redis.pipeline().set(name, 1).set(f"with {name}", 1).execute()
    return tmp_path


def damage(folder, words):
    (path,) = (each for each in (folder / "redis").rglob("appendonly.aof*") if words in each.read_bytes())
    path.write_bytes(content := path.read_bytes().replace(words, bytes(len(words))))
    with (
        pytest.raises(UnavailableError, match=r"append-only file is damaged .* `noisecert repair --data-dir"),
        running_stack(Settings(data_dir=folder), "127.0.0.1", 0, 0),
    ):
        pass
    return path, content


def test_a_damaged_file_is_named_copied_and_cut_off_after_its_last_whole_transaction(folder, capsys):
    repair(folder)
    assert "no damage" in capsys.readouterr().out
    path, content = damage(folder, b"$11\r\nwith middle")
    repair(folder)
    (copy,) = folder.glob(f"redis-before-repair-*/**/{path.name}")
    assert copy.read_bytes() == content
    assert f"its last {len(content) - path.stat().st_size} bytes" in capsys.readouterr().out
    with running(folder) as redis:
        assert set(redis.keys()) == {b"old", b"early", b"with early"}


def test_damage_to_the_base_file_needs_a_backup(folder):
    path, content = damage(folder, b"\x03old")
    with pytest.raises(DamagedFileError, match="from a backup"):
        repair(folder)
    assert path.read_bytes() == content


def test_a_folder_without_a_redis_is_left_alone(tmp_path):
    with pytest.raises(NotFoundError, match="check --data-dir"):
        repair(tmp_path)
    assert list(tmp_path.iterdir()) == []
