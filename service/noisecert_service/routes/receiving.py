"""Receives a request's body within the server's limits. Whatever is long waits in a temporary file."""

import asyncio
import codecs
from collections.abc import AsyncGenerator
from tempfile import SpooledTemporaryFile

from fastapi import Request
from starlette.datastructures import FormData, UploadFile
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException, MultiPartParser

from noisecert.errors import TooLargeError
from noisecert.readers.data.spool import before_temporary_write
from noisecert.schemas.limits import MAX_FORM_FILES
from noisecert_service.long_json.pieces import PIECE_BYTES
from noisecert_service.settings import Settings

MOST_TEXT_BYTES = 16 * 2**20
_MOST_TEXT_PARTS = 100


class LongText(UploadFile):
    """JSON or other text that was not sent as a file."""

    def __init__(self) -> None:
        super().__init__(SpooledTemporaryFile(PIECE_BYTES), size=0)  # type: ignore[arg-type]  # noqa: SIM115

    def recode(self) -> None:
        """Starlette reads a text part that is not UTF-8 as Latin-1, and a long part must mean what a short one does."""
        self.file.seek(0)
        try:
            for _ in codecs.iterdecode(iter(lambda: self.file.read(PIECE_BYTES), b""), "utf-8"):
                pass
        except UnicodeDecodeError:
            self.file.seek(0)
            content = self.file.read().decode("latin-1").encode()
            before_temporary_write.get()(len(content) - self.file.tell())
            self.file.seek(0)
            self.file.write(content)


async def receive_text(request: Request, settings: Settings, text: LongText) -> None:
    async for chunk in _chunks(request, settings.max_json_bytes, settings.upload_stall_seconds):
        await text.write(chunk)


async def receive_form(request: Request, settings: Settings) -> FormData:
    chunks = _chunks(request, settings.max_upload_bytes, settings.upload_stall_seconds)
    try:
        return await _FormParser(request.headers, chunks, max_files=MAX_FORM_FILES, max_fields=_MOST_TEXT_PARTS).parse()
    except MultiPartException as error:
        if error.message.startswith("Too many files"):
            raise TooLargeError(
                f"the form is past the limit of {MAX_FORM_FILES:,} files; send images in a zip"
            ) from None
        raise HTTPException(400, error.message) from None


async def _chunks(request: Request, most_bytes: int, stall_seconds: float) -> AsyncGenerator[bytes, None]:
    """Refuses the body as soon as it is known to be too large, or has stopped coming."""
    refusal = TooLargeError(f"the request's body is past this server's limit of {most_bytes:,} bytes")
    if int(request.headers.get("content-length", 0)) > most_bytes:
        raise refusal
    chunks = request.stream()
    received = 0
    while True:
        try:
            async with asyncio.timeout(stall_seconds):
                chunk = await anext(chunks, None)
        except TimeoutError:
            cause = f"no more of the request's body came for {stall_seconds:g} seconds; send it again"
            raise HTTPException(408, cause, {"Connection": "close"}) from None
        if chunk is None:
            return
        received += len(chunk)
        if received > most_bytes:
            raise refusal
        yield chunk


class _FormParser(MultiPartParser):
    """Starlette would keep every part that is not a file in memory."""

    async def parse(self) -> FormData:
        parts = await super().parse()
        last = self._current_part.file
        if last is not None and not any(part is last for _, part in parts.multi_items()):
            await last.close()  # The body ended within this part, so closing the form would miss it.
        return parts

    def on_part_begin(self) -> None:
        super().on_part_begin()
        self._size = 0

    def on_part_data(self, data: bytes, start: int, end: int) -> None:
        part = self._current_part
        self._size += end - start
        if part.file is None and self._size > PIECE_BYTES:
            part.file = LongText()
            self._files_to_close_on_error.append(part.file.file)  # type: ignore[arg-type]
            super().on_part_data(bytes(part.data), 0, len(part.data))
        if isinstance(part.file, LongText) and self._size > MOST_TEXT_BYTES:
            raise TooLargeError(
                f"a part that is not a file is past the limit of {MOST_TEXT_BYTES:,} bytes; send inputs as a file"
            )
        super().on_part_data(data, start, end)
