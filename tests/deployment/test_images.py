"""No image is built. Its install steps and its service's command run as plain processes, in fresh environments."""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import tomllib
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import matplotlib
import pytest

import noisecert
from tests.deployment import lending
from tests.deployment.compose import CPU, services
from tests.support.files import DIGITS, DIGITS_INPUTS, ROOT, program
from tests.support.server import eventually
from tests.support.sweeps import IS_FULL

IMAGES = ("api", "worker")


def instructions(image):
    """Of each stage of the image's Dockerfile."""
    text = (ROOT / f"docker/{image}.Dockerfile").read_text().replace("\\\n", " ")
    stages = re.split(r"^FROM .*\n", text, flags=re.MULTILINE)[1:]
    return [re.findall(r"^([A-Z]+) +(.*)", stage, re.MULTILINE) for stage in stages]


def variables_of(image):
    return dict(each.split("=") for word, rest in instructions(image)[1] if word == "ENV" for each in rest.split())


def install(image, folder, built=None):
    """The build stage, with the environment in `folder` in place of /opt/noisecert.

    A quick run borrows noisecert from the environment `built`, where there is one, in place of building it again.
    """
    context, source, environment = folder / "context", folder / "source", folder / "env"
    for kept in re.findall("^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        copy(ROOT / kept, context / kept)
    variables = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "PIP_COMPILE": "0", "PIP_QUIET": "1"}
    changes = {"/opt/noisecert": str(environment)}
    lenders = [lending.PACKAGES]
    if not IS_FULL:
        changes["-m venv"] = "-m venv --without-pip"
        if built:
            changes['".['] = '"noisecert['
            variables["PIP_NO_INDEX"] = "1"
            lenders.insert(0, lending.packages_of(built))
        lending.lend_pip(environment, lenders)
    for word, rest in instructions(image)[0]:
        if word == "COPY":
            for name in shlex.split(rest)[:-1]:
                copy(context / name, source / Path(name).name)
        elif word == "RUN":
            subprocess.run(replaced(rest, changes), shell=True, cwd=source, env=os.environ | variables, check=True)
    assert (source / "pyproject.toml").exists()
    if not IS_FULL:
        lending.lend_what_pip_asked_for(environment, lenders)
        if built:
            lending.lend_command("noisecert", built, environment)
    return environment


def replaced(text, changes):
    return re.sub("|".join(map(re.escape, changes)), lambda found: changes[found[0]], text)


def copy(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, target, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    else:
        shutil.copy(source, target)


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def answers(url):
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False).status_code


@pytest.fixture
def start():
    def start(command, folder, **settings):
        folder.mkdir(exist_ok=True)
        started.append(subprocess.Popen(command, cwd=folder, **settings))
        return started[-1]

    started = []
    yield start
    for process in reversed(started):
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(2)
        process.kill()
        process.wait()


def test_hadolint_passes():
    assert subprocess.run([program("hadolint"), *(ROOT / "docker").glob("*.Dockerfile")]).returncode == 0


def test_neither_image_runs_as_root():
    assert {dict(instructions(image)[1])["USER"] for image in IMAGES} == {"10001"}


def test_the_worker_image_turns_off_the_kernels_that_need_a_compiler():
    """Only a CUDA build of torch has those kernels, so this reads the switch in torch's source."""
    switch = "TORCH_DISABLE_NATIVE_JIT"
    assert variables_of("worker")[switch] == "1"
    assert any(f'getenv("{switch}"' in file.read_text() for file in (lending.PACKAGES / "torch/_native").glob("*.py"))


def test_the_api_image_has_every_dependency_but_those_of_models():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    listed = re.findall(r"^[\w-]+", (ROOT / "docker/api-requirements.txt").read_text(), re.MULTILINE)
    left_out = {re.match(r"[\w-]+", each)[0] for each in declared} - set(listed)
    assert left_out == {"torch", "onnx", "onnxruntime", "pandas", "safetensors"}


def test_the_services_certify_together_through_an_object_store(tmp_path, start):
    weed, redis_server = program("weed"), program("redis-server")
    default = services(tmp_path / "default")
    config = services(tmp_path / "cpu", CPU, "NOISECERT_API_KEYS=key")
    assert [config[name]["build"]["dockerfile"] for name in IMAGES] == [f"docker/{name}.Dockerfile" for name in IMAGES]
    built = install("api", tmp_path / "api")
    programs = {"api": built / "bin", "worker": install("worker", tmp_path / "worker", built) / "bin"}
    assert subprocess.run([programs["api"] / "python", "-c", "import torch"], capture_output=True).returncode == 1

    api, redis, *ports = free_ports(10)
    parts = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    flags = [f"-{part}={port}" for part, port in zip(parts, ports, strict=True)]
    local = ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.volumeSizeLimitMB=16"]
    identity = {"AWS_ACCESS_KEY_ID": "name", "AWS_SECRET_ACCESS_KEY": "se+cr/et"}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    # By default, the store waits 10 seconds to elect its only master, and as long again to stop.
    hurried = ["-master.electionTimeout=500ms", "-master.heartbeatInterval=100ms", "-volume.preStopSeconds=0"]
    seaweed = [weed, "server", "-dir=.", "-s3", "-s3.port.iceberg=0", *local, *hurried, *flags]
    start(seaweed, tmp_path / "s3", env=os.environ | identity, **quiet)
    blobs = f"s3://blobs/noisecert?endpoint_url=http://127.0.0.1:{ports[0]}&key=name&secret=se+cr/et"

    def here(text):
        moves = {"redis:6379": f"127.0.0.1:{redis}", "0.0.0.0": "127.0.0.1", "6379": str(redis), "8000": str(api)}
        return replaced(text, moves)

    def as_service(name, command):
        own = {"PATH": str(programs[name]), "HOME": str(tmp_path / name), "NOISECERT_BLOB_URL": blobs}
        own["NOISECERT_DATA_DIR"] = str(tmp_path / name / "data")
        own["MPLCONFIGDIR"] = matplotlib.get_cachedir()  # which spares it listing the fonts again
        variables = variables_of(name) | {key: here(value) for key, value in config[name]["environment"].items()}
        return {
            "args": [*map(here, command)],
            "env": variables | own | {"OMP_NUM_THREADS": "1", "AWS_EC2_METADATA_DISABLED": "true"},
        }

    def is_healthy(name):
        check = json.loads(dict(instructions(name)[1])["HEALTHCHECK"].partition("CMD")[2])
        return subprocess.run(**as_service(name, check), capture_output=True).returncode == 0

    start(
        [redis_server, *map(here, config["redis"]["command"][1:]), "--bind", "127.0.0.1"], tmp_path / "redis", **quiet
    )
    # noisecert never makes a bucket, so its operator does.
    signed = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", "name:se+cr/et", "--noproxy", "*"]
    make_bucket = [program("curl"), "-sf", *signed, "-X", "PUT", f"http://127.0.0.1:{ports[0]}/blobs"]
    assert [is_healthy(name) for name in programs] == [False, False]
    for name in programs:
        service = as_service(name, config[name]["command"])
        start(service["args"], tmp_path / name, env=service["env"])
    eventually(lambda: subprocess.run(make_bucket, **quiet).returncode == 0)
    eventually(lambda: answers(f"http://127.0.0.1:{api}/health/ready") == 200)
    assert [is_healthy(name) for name in programs] == [True, True]

    client, asked = noisecert.Client(f"127.0.0.1:{api}", "key", trust_env=False), {"methods": "sharp", "q": 0.001}
    report = client.certify(DIGITS, DIGITS_INPUTS, **asked)
    expected = noisecert.certify(DIGITS, noisecert.load_inputs(DIGITS_INPUTS), device="cpu", **asked)
    assert report.summary == expected.summary
    assert "<svg" in client.html_report(report.job)
    assert client.download_model(client.job(report.job).request.model) == DIGITS.read_bytes()
    assert answers(f"http://127.0.0.1:{api}/static/main.js") == 200
    assert not list(tmp_path.glob("*/data/blobs"))

    without_cards = subprocess.run(
        **as_service("worker", default["worker"]["command"]) | {"env": service["env"] | {"CUDA_VISIBLE_DEVICES": ""}},
        capture_output=True,
    )
    assert (without_cards.returncode, b"0 CUDA devices" in without_cards.stderr) == (2, True)
