import gc

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
gc.set_threshold(50_000)  # with torch loaded, the default spends a twelfth of the run on looking for garbage


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One xdist worker gets every test of the shared servers, so that each starts once. Others go file by file."""
    for item in items:
        group = "served" if _is_served(item) else f"{item.path.parent.name}-{item.path.stem}"
        item.add_marker(pytest.mark.xdist_group(group))
    # These few tests take long, so begun last they would leave the other workers idle.
    items.sort(key=lambda item: not _is_long(item))


def _is_served(item):
    return bool({"server", "keyed"} & set(item.fixturenames))


def _is_long(item):
    return item.path.parent.name in ("deployment", "workers") and not _is_served(item)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Its worker has one process, so an endless job holds up the others for 15 seconds."""
    from tests.support.server import Server

    with Server(tmp_path_factory.mktemp("server"), worker_processes=1) as running:
        yield running


@pytest.fixture(scope="session")
def keyed(tmp_path_factory):
    """A server with the keys `first-secret` and `second-secret`, whose log is `keyed.log`. It reads TorchScript."""
    from tests.support.server import Server

    folder = tmp_path_factory.mktemp("keyed")
    settings = {"api_keys": "first-secret, second-secret", "max_queued_jobs": 3, "log_level": "DEBUG"}
    settings["max_upload_bytes"] = 2**26
    with (folder / "log").open("w") as log, Server(folder, log=log, allow_torchscript=1, **settings) as running:
        running.log = folder / "log"
        yield running


@pytest.fixture
def client(server):
    with server.client() as opened:
        yield opened


@pytest.fixture
def http(server):
    return server.http


@pytest.fixture(scope="session")
def digits():
    """The bundled inputs and their labels."""
    import numpy as np

    from tests.support.files import DIGITS_INPUTS

    with np.load(DIGITS_INPUTS) as arrays:
        return arrays["x"], arrays["y"]
