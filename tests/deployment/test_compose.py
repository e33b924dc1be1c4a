import re
import subprocess

import pytest

from tests.deployment.compose import CPU, config, services
from tests.support.files import ROOT

MANUAL = (ROOT / "docs/operations.md").read_text()
WORKERS = "COMPOSE_FILE=docker-compose.yml:docker/compose.workers.yml"
STORES = {
    "NOISECERT_REDIS_URL": "rediss://:se.cret@redis.example:6379",
    "NOISECERT_BLOB_URL": "s3://bucket/noisecert?endpoint_url=https://s3.example&key=name",
}
STORE_LINES = [f"{name}='{value}'" for name, value in STORES.items()]


def test_only_the_api_is_published_and_the_default_asks_for_cards(tmp_path):
    default = services(tmp_path)
    published = {name: [port["host_ip"] for port in each.get("ports", [])] for name, each in default.items()}
    assert published == {"api": ["127.0.0.1"], "redis": [], "worker": []}
    (devices,) = default["worker"]["deploy"]["resources"]["reservations"]["devices"]
    assert (devices["capabilities"], devices["count"]) == (["gpu"], -1)


def test_the_stores_in_the_settings_reach_both_services_and_the_keys_only_the_api(tmp_path):
    found = services(tmp_path, *STORE_LINES, "NOISECERT_API_KEYS=key")
    assert found["api"]["environment"] == STORES | {"NOISECERT_API_KEYS": "key"}
    assert found["worker"]["environment"] == STORES | {"NOISECERT_API_KEYS": ""}


@pytest.mark.parametrize(("more", "asks_for_cards"), [("", True), (":docker/compose.cpu.yml", False)])
def test_a_host_of_workers_starts_nothing_else(tmp_path, more, asks_for_cards):
    assert WORKERS in MANUAL
    found = services(tmp_path, WORKERS + more, *STORE_LINES)
    assert (list(found), "deploy" in found["worker"]) == (["worker"], asks_for_cards)
    assert STORES.items() <= found["worker"]["environment"].items()


@pytest.mark.parametrize("missing", STORES)
def test_a_host_of_workers_is_refused_without_either_store(tmp_path, missing):
    done = config(tmp_path, WORKERS, *(line for line in STORE_LINES if missing not in line))
    assert (done.returncode != 0, missing in done.stderr, "that the API uses" in done.stderr) == (True, True, True)


def test_every_command_of_the_manual_keeps_the_cpu_file(tmp_path):
    """A command that names files overrides `.env`, and one that names none follows it."""
    commands = re.findall(r"docker compose (\S+)", MANUAL)
    assert set(commands) == {"up", "stop", "start", "down", "create"}
    (setting_up,) = re.findall(f"^echo .*{CPU}.*", MANUAL, re.MULTILINE)
    (tmp_path / ".env").write_text("NOISECERT_API_KEYS=key\n")
    subprocess.run(setting_up, shell=True, cwd=tmp_path, check=True)
    found = services(tmp_path)
    assert (found["worker"]["command"][-2:], found["worker"].get("deploy")) == (["--device", "cpu"], None)
    assert found["api"]["environment"]["NOISECERT_API_KEYS"] == "key"
