"""Keys and jobs take turns, and workers share one input's draws."""

import errno
import multiprocessing
import os
import subprocess
import time
from contextlib import contextmanager

import numpy as np
import psutil
import pytest
from rq import Queue
from rq.serializers import JSONSerializer

import noisecert
from benchmarks.served import COMMAND, environment
from noisecert.slices import Entry
from noisecert_service.settings import Settings
from noisecert_service.store import Store
from noisecert_service.store.tasks import Task
from noisecert_workers.calls import Order
from noisecert_workers.child import Child, ChildDiedError, DeviceLostError
from noisecert_workers.ledger import Claim
from noisecert_workers.runner import retry_or_fail
from noisecert_workers.scheduler import fits
from noisecert_workers.sharing import Handover, Sharing
from tests.support import graphs, uploads
from tests.support.known import linear_layers
from tests.support.server import ENDLESS, SMALL, eventually


def task(owner, subject, kind="certify", **fields):
    return Task(kind=kind, owner=owner, subject=subject, **fields)


@pytest.fixture
def store(keyed):
    return Store(Settings(redis_url=keyed.redis_url, data_dir=keyed.folder))


def test_keys_take_turns_and_so_do_the_jobs_of_one_key(store):
    waiting = [task("many", f"job {number}") for number in range(3) for _ in range(2)]
    waiting += [task("few", "helped", "help"), task("few", "trained", "train"), task("few", "new", "read")]
    served = []
    while waiting:
        due = store.turns.in_order(waiting)[0].task
        store.turns.note(due)
        waiting.remove(due)
        served.append(due.subject)
    assert served == ["new", "job 0", "trained", "job 1", "job 2", "job 0", "job 1", "job 2", "helped"]


@pytest.mark.parametrize(
    ("new", "held", "expected"),
    [
        (task("b", "small"), [task("a", "1", is_long=True), task("a", "2")], True),
        (task("a", "3"), [task("a", "1", is_long=True), task("a", "2")], False),
        (task("b", "long", is_long=True), [task("a", "1", is_long=True)], True),
        (task("a", "long", is_long=True), [task("a", "1", is_long=True)], False),
        (task("", "long", is_long=True), [task("", "1", is_long=True)], True),
        (task("c", "long", is_long=True), [task("a", "1"), task("b", "2")], False),
        (task("a", "1"), [task("a", "1")], False),
        (task("b", "2", "help"), [task("a", "1")], False),
    ],
)
def test_a_slot_is_always_left_for_another_keys_short_task(new, held, expected):
    assert fits(new, held, slots=3) == expected


def test_each_slice_is_handed_out_and_stored_once_and_a_lost_one_is_run_again(store):
    chunk, slices = task("", "claimed"), store.slices
    assert [slices.claim(chunk, "s", 0, 9).number for _ in range(5)] == [0, 1, 2, 3, 0]
    for content in ("first", "second"):
        slices.add(chunk, {"s/0": Entry(content, 1)})
    assert slices.claim(chunk, "s", 0, 9)[:2] == ({"s/0": Entry("first", 1)}, None)
    assert slices.claim(chunk, "s", 1, 9).number == 4
    assert slices.claim(chunk, "s", 1, 5)[1:] == (1, 0, True)
    slices.forget(chunk)


def test_an_attempt_that_stored_slices_does_not_count(store, monkeypatch):
    retried, chunk = [], task("", "retried", attempt=2)
    monkeypatch.setattr(store.tasks, "add", lambda again, _: retried.append(again))
    monkeypatch.setattr(type(store.chunks), "forget_slices_if_done", lambda *_: None)
    store.slices.add(chunk, {"s/0": Entry("[]", 1)})
    retry_or_fail(store, chunk, "killed")
    retry_or_fail(store, retried[0], "killed")
    store.slices.forget(chunk)
    assert [each.attempt for each in retried] == [2, 3]


def test_a_lost_helper_of_a_deleted_job_leaves_no_slices(store):
    helper = task("", "deleted", "help")
    store.slices.claim(helper, "s", 0, 9)
    retry_or_fail(store, helper, "killed")
    assert not store.redis.keys("*:slices:deleted:*")


def test_invitations_that_nobody_took_are_withdrawn(keyed, monkeypatch):
    store = Store(Settings(redis_url=keyed.redis_url, data_dir=keyed.folder))
    store.tasks.queues["help"] = Queue("unattended", connection=store.redis, serializer=JSONSerializer)
    monkeypatch.setattr(store.live_workers, "count", lambda: 3)
    chunk = task("", "invited")
    sharing = Sharing(store, chunk, Handover())
    sharing.answer(Claim({}, "s", 0, 50))
    invited = [each for each in store.tasks.waiting() if each.subject == "invited"]
    sharing.withdraw_invitations()
    store.slices.forget(chunk)
    assert (len(invited), store.tasks.still_owed(invited), store.tasks.queues["help"].count) == (2, [], 0)
    assert not store.redis.keys(f"*{invited[0].id}*")


def test_a_process_that_cannot_be_made_hands_its_task_back(monkeypatch):
    def refuse(_):
        raise OSError(errno.EAGAIN, "too many processes")

    monkeypatch.setattr(multiprocessing.get_context("spawn").Process, "start", refuse)
    child = Child(Settings())
    with pytest.raises(DeviceLostError, match="too many processes"):
        child.ask(Order(None, "", {}), lambda: True, lambda _: None)
    assert child.failure
    child.stop()


@pytest.mark.parametrize(("is_spare", "error"), [(True, DeviceLostError), (False, ChildDiedError)])
def test_a_spare_process_that_dies_as_it_starts_costs_the_task_no_attempt(is_spare, error, monkeypatch):
    process = multiprocessing.get_context("spawn").Process
    monkeypatch.setattr(
        multiprocessing.get_context("spawn"), "Process", lambda **_: process(target=os._exit, args=(1,)), raising=False
    )
    child = Child(Settings(), is_spare)
    with pytest.raises(error):
        child.ask(Order(None, "", {}), lambda: True, lambda _: None)
    child.stop()


def test_a_long_job_gives_way_to_another_keys_new_model_and_goes_on(keyed):
    with keyed.client("first-secret") as first, keyed.client("second-secret") as second:
        long = first.submit("example", SMALL["inputs"], methods="monte-carlo", epsilon=0.1, samples=10**9)
        before = eventually(lambda: first.job(long).fraction_done)
        model = second.upload_model(uploads.chain(7))
        small = second.wait(second.submit(model, np.zeros((1, *model.input_shape)), methods="ibp"), timeout=60)
        assert (small.status, first.job(long).status) == ("succeeded", "running")
        eventually(lambda: first.job(long).fraction_done > before)
        first.delete(long)
        second.delete(small)
        keyed.http.delete(f"/models/{model.id}", headers={"Authorization": "Bearer second-secret"})


@contextmanager
def second_worker(server):
    settings = {"redis_url": server.redis_url, "data_dir": server.folder, "lease_seconds": 3, "log_level": "error"}
    process = subprocess.Popen([*COMMAND, "worker"], env=environment(**settings))
    try:
        eventually(lambda: len(server.http.get("/workers").json()["workers"]) == 2)
        yield psutil.Process(process.pid)
    finally:
        process.kill()
        process.wait()
        eventually(lambda: len(server.http.get("/workers").json()["workers"]) == 1)


def test_two_workers_share_one_inputs_draws_and_the_loss_of_one_changes_nothing(server, client):
    # Gaussian noise on so wide a layer is drawn far faster than it is counted, so there are many quick slices.
    model, x = graphs.dense(linear_layers(3000)), np.zeros((1, 3000))
    asked = {"methods": ["ibp", "monte-carlo"], "noise": "gaussian", "epsilon": 0.3, "samples": 60_000_000}
    with second_worker(server) as worker, server.redis() as redis:
        job = client.submit(model, x, **asked)
        eventually(lambda: b'"help"' in b"".join(redis.hvals("noisecert:tasks")), seconds=30)
        eventually(lambda: client.job(job).ended or sum(map(redis.hlen, redis.scan_iter("*:slices:*"))) > 100)
        worker.kill()
        rows = client.wait(job, timeout=120).results
        eventually(lambda: not list(redis.scan_iter("*:slices:*")))
    expected = noisecert.certify(model, x, **asked).results
    assert [row.model_dump(exclude={"seconds"}) for row in rows] == [
        row.model_dump(exclude={"seconds"}) for row in expected
    ]


def test_the_time_in_which_a_worker_is_frozen_is_not_counted(server, http):
    store = Store(Settings(redis_url=server.redis_url, data_dir=server.folder))
    location = server.running(ENDLESS)
    frozen = [server.one("worker"), server.one("child")]

    def seconds():
        return store.jobs.state(location.rsplit("/", 1)[1]).seconds

    for process in frozen:
        process.suspend()
    before = seconds()
    time.sleep(2.8)
    for process in frozen:
        process.resume()
    assert eventually(lambda: seconds() - before) < 2.8
    http.delete(location)
