"""Every error that noisecert raises on purpose. Each message names the cause and the way out.

NoisecertError
├── DamagedFileError
├── DivergedError
├── InvalidRequestError
├── JobFailedError
├── ModelRefusedError
├── NotFoundError
├── TooLargeError
├── TooManyJobsError
├── UnauthorizedError
└── UnavailableError
    ├── StorageFullError
    └── UnusableDeviceError
"""

from collections.abc import Iterator
from contextlib import contextmanager


class NoisecertError(Exception):
    """The root of noisecert's errors."""


class DamagedFileError(NoisecertError):
    """A file that a server stored has changed or gone. Uploading it again mends it."""


class DivergedError(NoisecertError):
    """Training's loss became NaN or infinite."""


class InvalidRequestError(NoisecertError, ValueError):
    """A field, an option or the inputs cannot be used as given."""


class JobFailedError(NoisecertError):
    """A job on a server failed, or was cancelled."""


class ModelRefusedError(NoisecertError):
    """The file is not a model that can be read faithfully."""


class NotFoundError(NoisecertError):
    """Nothing is stored under that id."""


class TooLargeError(NoisecertError):
    """Something is past a stated limit."""


class TooManyJobsError(NoisecertError):
    """The key has as many unfinished jobs as the server allows."""


class UnauthorizedError(NoisecertError):
    """The server wants an API key, or does not know this one."""


class UnavailableError(NoisecertError):
    """A device, a server or a worker that the call needs is not there."""


class StorageFullError(UnavailableError):
    """The key's quota on a server is used up, or the server's disk is."""


class UnusableDeviceError(UnavailableError):
    """The card that was asked for is missing, or cannot compute."""


STATUSES: dict[type[NoisecertError], int] = {
    InvalidRequestError: 422,
    ModelRefusedError: 422,
    UnauthorizedError: 401,
    NotFoundError: 404,
    TooLargeError: 413,
    DamagedFileError: 424,
    TooManyJobsError: 429,
    StorageFullError: 507,
    UnavailableError: 503,
}
"""What each is over HTTP."""


@contextmanager
def errors_after(place: str) -> Iterator[None]:
    """Puts this text before the message of a bad or too large request, to say where the fault is."""
    try:
        yield
    except (InvalidRequestError, TooLargeError) as error:
        raise type(error)(f"{place}{error}") from None
