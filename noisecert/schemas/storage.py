"""What one key keeps on a server."""

from noisecert.schemas.base import Record

_UNITS = ((2**40, "TiB"), (2**30, "GiB"), (2**20, "MiB"), (2**10, "KiB"))


def amount(size: int) -> str:
    """Words a number of bytes."""
    return next((f"{size / unit:,.1f} {name}" for unit, name in _UNITS if size >= unit), f"{size:,} bytes")


class StorageUse(Record):
    used_bytes: int
    """Files and records together."""
    quota_bytes: int | None
    """Null if the server sets none."""
    file_bytes: int
    """Models, datasets, and jobs' inputs and outputs. A file that several of them share counts once."""
    record_bytes: int
    """Jobs' rows, and the descriptions of jobs, models and datasets."""
    models: int
    datasets: int
    jobs: int

    def __str__(self) -> str:
        quota = f" of a quota of {amount(self.quota_bytes)}" if self.quota_bytes else ""
        return (
            f"{amount(self.used_bytes)}{quota}: {amount(self.file_bytes)} in files and {amount(self.record_bytes)} "
            f"in rows and other records (models: {self.models:,}, datasets: {self.datasets:,}, jobs: {self.jobs:,})"
        )
