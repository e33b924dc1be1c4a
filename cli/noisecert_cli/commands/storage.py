"""`noisecert storage`, `noisecert sweep` and `noisecert repair`."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import noisecert
from noisecert.errors import InvalidRequestError, NotFoundError, UnavailableError
from noisecert.schemas.storage import amount
from noisecert_cli.commands.flags import AsJson
from noisecert_cli.tables import printable

if TYPE_CHECKING:
    from noisecert.client import Client

DataDir = Annotated[Path | None, typer.Option(help="The folder that `noisecert serve` keeps its data in.")]


def storage(
    server: Annotated[str, typer.Option(metavar="URL", help="The server. Its key is read from NOISECERT_API_KEY.")],
    lists: Annotated[bool, typer.Option("--list", help="Also list your jobs, datasets and models.")] = False,
    delete: Annotated[list[str] | None, typer.Option(metavar="ID", help="Delete this job, dataset or model.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show how much your key keeps on a server, and free some of it."""
    if lists and as_json:
        raise InvalidRequestError("--list: cannot go with --json; GET /jobs, /datasets and /models give JSON")
    with noisecert.Client(server) as client:
        for record_id in delete or []:
            _delete(client, record_id)
        if lists:
            _print_records(client)
        use = client.storage()
    print(use.model_dump_json() if as_json else f"You keep {use}.")


def _delete(client: "Client", record_id: str) -> None:
    for delete in (client.delete, client.delete_dataset, client.delete_model):
        with suppress(NotFoundError):
            return delete(record_id)
    raise NotFoundError(f"--delete: you have no job, dataset or model {record_id[:80]!r}; --list shows them")


def _print_records(client: "Client") -> None:
    for job in client.jobs():
        print(f"job      {job.id}  {job.created_at:%Y-%m-%d}  {job.kind}, {job.status}")
    for dataset in client.datasets():
        print(
            f"dataset  {dataset.id}  {dataset.created_at:%Y-%m-%d}  {printable(dataset.name)}, {dataset.count:,} inputs"
        )
    for model in client.models():
        print(f"model    {model.id}  {model.created_at:%Y-%m-%d}  {printable(model.name)}")


def sweep(
    data_dir: DataDir = None, delete: Annotated[bool, typer.Option("--delete", help="Delete them for good.")] = False
) -> None:
    """List the blobs that a running server's Redis knows nothing of."""
    from redis import RedisError

    from noisecert_cli.stack.private_redis import running_address
    from noisecert_service.settings import Settings
    from noisecert_service.store import Store
    from noisecert_service.store.records import check_format
    from noisecert_service.store.sweep import strangers

    settings = Settings.read(data_dir=data_dir)
    store = Store(settings.model_copy(update={"redis_url": settings.redis_url or running_address(settings.data_dir)}))
    try:
        check_format(store.redis)
        unknown, known = strangers(store, store.blobs.files.storage.sizes())
        for sha256, size in sorted(unknown.items()):
            print(sha256, amount(size))
        print(f"Redis knows {known:,} blobs. The {len(unknown):,} others take {amount(sum(unknown.values()))}.")
        if not unknown:
            return
        if not delete:
            print("If this is the right Redis, and no other server or newer backup needs them, add --delete.")
            return
        if not known:
            raise InvalidRequestError("this Redis knows none of the blobs, so it may be the wrong one; all are kept")
        for sha256 in unknown:
            store.blobs.delete_unless_held(sha256)
    except RedisError as error:
        raise UnavailableError(f"Redis is not answering ({error}); start the server first") from None
    print("They are deleted.")


def repair(data_dir: DataDir = None) -> None:
    """Repair the private Redis's damaged append-only file, and keep a copy of it. Stop the server first."""
    from noisecert_cli.stack.repair import repair as repair_file
    from noisecert_service.settings import Settings

    if (done := repair_file(Settings.read(data_dir=data_dir).data_dir)) is None:
        print("Redis's checker finds no damage, so nothing was changed.")
        return
    print(
        f"The append-only file was cut off at the damage, which dropped its last {amount(done.dropped_bytes)}. "
        f"Whatever was uploaded, computed or deleted after that point is undone. The files as they were are in "
        f"{done.copy}. Start the server again."
    )
