"""The operator's settings. Each is an environment variable: `NOISECERT_` and its name in capitals."""

import os
import re
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from noisecert.errors import InvalidRequestError
from noisecert.schemas import limits

PREFIX = "NOISECERT_"
_QUEUED_FOR_A_KEY = 1000


def _default_data_dir() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "noisecert"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True, allow_inf_nan=False)

    redis_url: str | None = Field(None, pattern=r"^(redis|rediss|unix)://")
    data_dir: Path = Field(default_factory=_default_data_dir)
    blob_url: str | None = None
    device: str = "auto"
    max_samples: int = Field(limits.DEFAULT_MAX_SAMPLES, ge=1, le=limits.MAX_SAMPLES)
    max_json_bytes: PositiveInt = 128 * 2**20
    max_upload_bytes: PositiveInt = 2**31
    upload_wait_seconds: PositiveFloat = 30
    upload_stall_seconds: PositiveFloat = 60
    read_seconds: PositiveFloat = 120
    read_memory_bytes: PositiveInt = 16 * 2**30
    allow_torchscript: bool = False
    worker_processes: int = Field(3, ge=1, le=16)
    lease_seconds: float = Field(15, ge=3)
    api_keys: SecretStr | None = None
    allowed_hosts: str = ""
    max_queued_jobs: PositiveInt | None = None
    job_seconds: PositiveFloat = 86_400
    drain_seconds: float = Field(20, ge=0)
    quota_bytes: PositiveInt | None = None
    reserve_bytes: int | None = Field(None, ge=0)
    retention_days: PositiveFloat | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    @field_validator("api_keys")
    @classmethod
    def _check_keys(cls, keys: SecretStr | None) -> SecretStr | None:
        """A list that holds no key must not leave the server open."""
        found = _words(keys.get_secret_value()) if keys else None
        if found is not None and not (found and all(re.fullmatch("[!-~]+", each) for each in found)):
            raise ValueError("must be keys between commas, each of ASCII characters without spaces")
        return keys

    @field_validator("log_level", mode="before")
    @classmethod
    def _ignore_case(cls, level: str) -> str:
        return level.lower()

    @classmethod
    def read(cls, **flags: Any) -> Self:
        """From the environment, under the flags that were given."""
        try:
            return cls(**{name: value for name, value in flags.items() if value is not None})
        except ValidationError as error:
            causes = (
                f"{PREFIX}{str(each['loc'][0]).upper()}: {each['msg'].removeprefix('Value error, ')}"
                for each in error.errors()
            )
            raise InvalidRequestError("; ".join(causes)) from None

    @property
    def blob_root(self) -> str:
        return self.blob_url or str(self.data_dir.resolve() / "blobs")

    @property
    def keys_accepted(self) -> list[str]:
        return _words(self.api_keys.get_secret_value()) if self.api_keys else []

    @property
    def host_names(self) -> list[str]:
        return _words(self.allowed_hosts.lower())

    @property
    def most_queued(self) -> int | None:
        """Without keys, there is nobody else to keep room for."""
        return self.max_queued_jobs or (_QUEUED_FOR_A_KEY if self.api_keys else None)

    def apart(self, data_dir: Path) -> Self:
        """For a quiet server that shares nothing with the operator's."""
        own = {"data_dir": data_dir, "redis_url": None, "blob_url": None, "api_keys": None, "log_level": "warning"}
        return self.model_copy(update=own)

    def as_environment(self) -> dict[str, str]:
        """What is not set is empty, so that it overrides an inherited variable."""
        values = dict(self) | {"api_keys": ",".join(self.keys_accepted)}
        return {PREFIX + name.upper(): "" if value is None else str(value) for name, value in values.items()}


def _words(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]
