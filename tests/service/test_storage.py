"""Quotas, the reserve and the sweep. The API runs in this process, so that its disk can be a pretended small one."""

import hashlib
import json
import os
import shutil
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from types import SimpleNamespace

import numpy as np
import pytest
from fastapi.testclient import TestClient
from redis import Redis

from noisecert import StorageFullError, UnavailableError
from noisecert.schemas.model import ModelOptions
from noisecert_cli.commands.storage import storage
from noisecert_cli.commands.storage import sweep as sweep_command
from noisecert_cli.stack.private_redis import private_redis
from noisecert_service.app import create_app
from noisecert_service.settings import Settings
from noisecert_service.store import Store
from noisecert_service.store.blobs import Blobs
from noisecert_service.store.holdings import count_earlier_records, records
from noisecert_service.store.storage import Storage
from noisecert_service.store.sweep import sweep
from tests.support.input_files import npy, npz
from tests.support.server import SMALL, WAIT, Server, answering, eventually, problem
from tests.support.sweeps import IS_FULL

KB, MB = 2**10, 2**20


class KilledError(Exception):
    """Nothing cleans up after this one, as nothing does after a kill."""


def kill(*_):
    raise KilledError


@pytest.fixture(scope="module")
def own_redis(tmp_path_factory):
    folder = tmp_path_factory.mktemp("storage")
    with private_redis(folder) as redis, subprocess.Popen(redis.program.command) as process:
        eventually(lambda: answering(redis.url))
        yield folder, redis.url
        process.kill()


@pytest.fixture
def api(own_redis):
    """Makes an API with an empty store, and gives a caller for each of its two keys."""
    folder, url = own_redis
    Redis.from_url(url).flushall()
    shutil.rmtree(folder / "blobs", ignore_errors=True)

    def make(**settings):
        app = create_app(Settings(data_dir=folder, redis_url=url, api_keys="first,second", **settings))
        store, owners = app.state.store, app.state.keyring.owners
        store.owners(owners)
        callers = [TestClient(app, headers={"Authorization": f"Bearer {key}"}) for key in ("first", "second")]
        for caller, owner in zip(callers, owners, strict=True):
            caller.store = store.of(owner)
        return callers

    return make


@pytest.fixture
def blobs(own_redis):
    return own_redis[0] / "blobs"


@pytest.fixture
def small_disk(monkeypatch, blobs):
    """A disk of 20 MiB that holds the blobs. By default, 4 MiB are its reserve, and each key's share is 512 KiB."""
    disk = SimpleNamespace(taken_by_others=0)

    def usage(_):
        taken = disk.taken_by_others + sum(each.stat().st_size for each in blobs.glob("*"))
        return SimpleNamespace(total=20 * MB, free=20 * MB - taken)

    monkeypatch.setattr(shutil, "disk_usage", usage)
    return disk


def numbers(size, seed=0):
    return np.random.default_rng(seed).random((size // 64, 8))


def upload(caller, size, seed=0):
    return caller.post("/datasets", files={"file": npy(numbers(size, seed))})


def used(caller):
    return caller.get("/storage").json()["used_bytes"]


def fill(caller, sizes):
    """Uploads ever smaller datasets until each size is refused, and gives their addresses."""
    addresses = []
    for size in sizes:
        while (response := upload(caller, size, len(addresses))).is_success:
            addresses.append(response.headers["location"])
        assert "storage has no room" in problem(response, 507)
    return addresses


def sweep_twice(caller):
    for _ in range(2):
        sweep(caller.store, grace=0)


def test_a_quota_refuses_with_what_is_used_and_deleting_frees_it(api, blobs):
    first, second = api(quota_bytes=150 * KB)
    address = upload(first, 100 * KB).headers["location"]
    detail = problem(upload(first, 100 * KB, seed=1), 507)
    assert all(words in detail for words in ("100.0 KiB in files", "quota of 150.0 KiB", "datasets: 1", "DELETE"))
    assert len(list(blobs.iterdir())) == 1
    assert upload(first, 100 * KB).headers["location"] == address
    assert upload(second, 100 * KB).is_success
    assert used(first) == pytest.approx(used(second), abs=10)
    first.delete(address)
    assert used(first) == 0
    assert upload(first, 100 * KB, seed=1).is_success


def test_simultaneous_uploads_do_not_pass_the_quota(api):
    first, _ = api(quota_bytes=350 * KB)

    def add(seed):
        try:
            return first.store.models.add("model", BytesIO(numbers(100 * KB, seed).tobytes()), ModelOptions())
        except StorageFullError:
            return None

    with ThreadPoolExecutor(12) as pool:
        assert len(list(filter(None, pool.map(add, range(12))))) == 3
    assert 300 * KB < used(first) < 350 * KB


def test_a_key_that_fills_the_disk_leaves_room_for_another_and_for_redis(api, small_disk):
    first, second = api()
    assert upload(second, 2 * MB, seed=1000).is_success
    addresses = fill(first, [4 * MB, MB, 128 * KB])
    assert 3.4 * MB < shutil.disk_usage("").free < 4 * MB
    assert upload(second, 400 * KB, seed=1001).is_success
    assert "storage has no room" in problem(upload(second, 400 * KB, seed=1002), 507)
    assert first.delete(addresses[0]).status_code == 204
    assert upload(first, 2 * MB, seed=1003).is_success


def test_a_write_stops_when_something_else_takes_the_room(api, small_disk, blobs):
    class Overtaken(BytesIO):
        def read(self, size=-1):
            small_disk.taken_by_others = 14 * MB * (self.tell() > 0)
            return super().read(size)

    first, _ = api()
    with pytest.raises(StorageFullError):
        first.store.models.add("model", Overtaken(bytes(3 * MB)), ModelOptions())
    assert (list(blobs.iterdir()), used(first)) == ([], 0)


def test_temporary_files_stay_out_of_the_reserve(api, small_disk):
    first, _ = api()
    np.savez_compressed(packed := BytesIO(), x=np.zeros((17, MB), np.uint8))
    assert "temporary storage" in problem(first.post("/datasets", files={"file": packed.getvalue()}), 507)
    small_disk.taken_by_others = 16 * MB
    assert "temporary storage" in problem(upload(first, 2 * MB), 507)
    assert upload(first, 10 * KB).is_success


def test_redis_gives_back_the_room_of_deleted_records_once_the_disk_is_short(api, small_disk):
    first, _ = api()
    redis, usage = first.store.redis, first.store.room.usage
    with redis.pipeline() as transaction:
        transaction.set("rows", os.urandom(MB)).delete("rows")
        usage.set_record("rows", "job", MB, transaction)
        usage.close_job("job", transaction)
        transaction.execute()
    small_disk.taken_by_others = 17 * MB
    assert redis.info()["aof_current_size"] > MB
    first.store.room.disks.compact_redis()
    eventually(lambda: redis.info()["aof_current_size"] < 100 * KB, 10)


def test_what_an_earlier_version_stored_is_counted_and_opens_past_the_quota(api):
    first, _ = api()
    address = upload(first, 100 * KB).headers["location"]
    first.store.models.add("model", BytesIO(b"weights"), ModelOptions())
    before, redis = first.get("/storage").json(), first.store.redis
    redis.delete(*redis.keys("*:usage*"), *redis.keys("*:holds:*"))
    first, _ = api(quota_bytes=KB)
    for _ in range(2):
        count_earlier_records(first.store)
        assert first.get("/storage").json() == before | {"quota_bytes": KB}
    assert first.get(address).is_success
    assert upload(first, 100 * KB).is_success
    assert "quota" in problem(upload(first, 64, seed=1), 507)
    assert first.delete(address).is_success
    assert used(first) < KB


def test_jobs_are_counted_stop_at_their_quota_and_leave_nothing_behind(keyed, digits, monkeypatch, capsys):
    headers = {"Authorization": "Bearer second-secret"}
    settings = {"redis_url": keyed.redis_url, "data_dir": keyed.folder, "api_keys": "second-secret"}

    def use():
        return keyed.http.get("/storage", headers=headers).json()

    at_first = use()
    earlier = keyed.http.post("/certify", json=SMALL, headers=headers | WAIT).json()
    before = use()
    request = SMALL | {"inputs": digits[0][:1].reshape(1, -1).tolist() * 2, "epsilon": np.linspace(1, 2, 50).tolist()}
    job = keyed.http.post("/certify", json=request, headers=headers | WAIT).json()
    after = use()
    assert after["file_bytes"] >= before["file_bytes"] + 2 * 784 * 8
    assert after["record_bytes"] > before["record_bytes"] + 100 * 200

    store = Store(Settings(**settings))
    (record,) = {each for each in records(store.redis) if each.id == job["id"]}
    with store.redis.pipeline() as transaction:
        store.of(record.space.owner).room.usage.close_job(job["id"], transaction)
        transaction.execute()
    count_earlier_records(store)
    assert use() == after
    keyed.http.delete(f"/jobs/{job['id']}", headers=headers)
    assert use() == before

    monkeypatch.setenv("NOISECERT_API_KEY", "second-secret")
    with keyed.client() as client:
        dataset = client.upload_inputs(numbers(KB)).id
    storage(keyed.url, lists=True)
    assert f"dataset  {dataset}" in capsys.readouterr().out
    storage(keyed.url, delete=[dataset], as_json=True)
    assert json.loads(capsys.readouterr().out) == before

    # An API with a quota hands its job to the workers of one without.
    x = np.zeros((3000, 784), np.uint8)
    limited = TestClient(create_app(Settings(**settings, quota_bytes=before["used_bytes"] + x.size + 50 * KB)))
    form = {
        "files": {"inputs": npy(x)},
        "data": {"request": '{"model": "example", "methods": ["crown"], "epsilon": 9}'},
    }
    job = limited.post("/certify", **form, headers=headers | WAIT).json()
    keyed.http.delete(f"/jobs/{job['id']}", headers=headers)
    assert (job["status"], "quota has no room" in job["error"]) == ("failed", True)
    assert 0 < len(job["results"]) < 3000
    storage(keyed.url, delete=[earlier["id"], earlier["request"]["model"]])
    assert use()["used_bytes"] <= at_first["used_bytes"]


def test_training_shares_its_datasets_narrow_blob(api, blobs):
    first, _ = api()
    x = np.random.default_rng(0).integers(0, 256, (200, 100), np.uint8)
    form = {"files": {"file": npz(x=x, y=np.arange(200) % 2)}, "data": {"options": '{"divide_by": 255}'}}
    dataset = first.post("/datasets", **form).json()["id"]
    before = set(blobs.iterdir())
    job = first.post("/train", json={"dataset": dataset, "validation": dataset, "hidden": [2]}).json()
    assert set(blobs.iterdir()) == before
    definition = first.store.jobs.definition(job["id"])
    for inputs in (definition.inputs, definition.validation):
        np.testing.assert_array_equal(inputs.read_examples(first.store.blobs.files).x, x / 255)


def test_a_second_keys_upload_does_the_same_work_as_a_first(api, monkeypatch):
    calls = []
    for name in ("read", "blocks", "size", "exists", "write"):
        real = getattr(Storage, name)
        monkeypatch.setattr(Storage, name, lambda *given, real=real: calls.append(real.__name__) or real(*given))
    work = []
    for caller in api():
        calls.clear()
        upload(caller, KB).raise_for_status()
        caller.store.models.add("model", BytesIO(b"weights"), ModelOptions())
        work.append(list(calls))
    assert work == [["write", "write"]] * 2


def test_what_a_kill_left_is_swept_after_its_grace(api, blobs, monkeypatch):
    first, _ = api()
    with monkeypatch.context() as patch, pytest.raises(KilledError):  # noqa: PT012
        patch.setattr(Blobs, "confirm", kill)
        upload(first, 2 * MB)
    with monkeypatch.context() as patch, pytest.raises(KilledError):  # noqa: PT012
        patch.setattr(Storage, "_move", kill)
        upload(first, KB)
    address = upload(first, KB, seed=1).headers["location"]
    with monkeypatch.context() as patch, pytest.raises(KilledError):  # noqa: PT012
        patch.setattr(Storage, "delete", kill)
        first.delete(address)
    first.delete(upload(first, 2 * MB).headers["location"]).raise_for_status()
    assert len(list(blobs.iterdir())) == 4
    sweep(first.store)
    sweep(first.store)
    assert len(list(blobs.iterdir())) == 3
    sweep(first.store, grace=0)
    assert (list(blobs.iterdir()), used(first), first.store.redis.keys("noisecert:blob:*")) == ([], 0, [])


def test_the_sweep_spares_an_upload_that_is_alive_and_fails_one_that_it_overtook(api, blobs):
    first, _ = api()
    held, name = first.store.blobs, hashlib.sha256(b"content").hexdigest()
    held.hold({name: BytesIO(b"content")}, "upload")
    for _ in range(2):
        sweep(first.store, grace=0)
        held.confirm([name], "upload")
    assert (blobs / name).exists()
    sweep_twice(first)
    with pytest.raises(UnavailableError, match="send it again"):
        held.confirm([name], "upload")


@pytest.mark.parametrize("lost", ["noisecert:owners", "*:holds:*", "noisecert:blob:*", "*"])
def test_the_sweep_keeps_users_files_whatever_redis_has_lost(api, blobs, lost):
    first, second = api()
    upload(first, 2 * MB)
    second.store.models.add("model", BytesIO(b"weights"), ModelOptions())
    (blobs / "notes.txt").write_text("an operator's")
    before, redis = set(blobs.iterdir()), first.store.redis
    redis.delete(*redis.keys(lost))
    sweep_twice(first)
    assert set(blobs.iterdir()) == before


def test_only_the_operator_deletes_blobs_that_redis_does_not_know(api, blobs, capsys):
    first, _ = api()
    upload(first, KB)
    (stranger,) = blobs.iterdir()
    first.store.redis.flushall()
    with pytest.raises(ValueError, match="may be the wrong one"):
        sweep_command(blobs.parent, delete=True)
    upload(first, KB, seed=1)
    sweep_twice(first)
    sweep_command(blobs.parent)
    assert stranger.exists()
    assert "Redis knows 1 blobs. The 1 others take 1.0 KiB." in capsys.readouterr().out
    sweep_command(blobs.parent, delete=True)
    assert (stranger.exists(), len(list(blobs.iterdir()))) == (False, 1)


def test_readiness_tells_of_an_object_store_that_is_away(api, monkeypatch):
    first, _ = api(blob_url="memory://blobs")
    assert "no worker" in problem(first.get("/health/ready"), 503)
    asked = []
    monkeypatch.setattr(Storage, "probe", lambda _: asked.append(time.sleep(0.3)))
    monkeypatch.setattr("noisecert_service.store.probe._PATIENCE_SECONDS", 0.01)
    first, _ = api(blob_url="memory://blobs")
    for _ in range(3):
        assert "blob store is not answering" in problem(first.get("/health/ready"), 503)
    eventually(lambda: "no worker" in first.get("/health/ready").text)
    assert len(asked) == 1


@pytest.mark.skipif(not IS_FULL, reason="it starts a server of its own")
def test_on_a_really_full_disk_deleting_works_and_another_keys_job_runs(monkeypatch):
    with tempfile.TemporaryDirectory() as folder:
        if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", folder], check=False).returncode:
            pytest.skip("a tmpfs cannot be mounted here")
        monkeypatch.setenv("TMPDIR", folder)
        try:
            with Server(folder, api_keys="first,second") as server:
                http = server.http
                http.headers["Authorization"] = "Bearer first"
                addresses = fill(http, [8 * MB, MB, 128 * KB, 8 * KB])
                assert used(http) > 48 * MB
                assert "storage has no room" in problem(http.post("/certify", json=SMALL, headers=WAIT), 507)
                job = http.post("/certify", json=SMALL, headers=WAIT | {"Authorization": "Bearer second"}).json()
                assert job["status"] == "succeeded"
                assert {http.delete(address).status_code for address in addresses} == {204}
                assert used(http) == 0
                assert http.post("/certify", json=SMALL, headers=WAIT).json()["status"] == "succeeded"
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)
