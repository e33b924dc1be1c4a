"""Reads a request's JSON or its form. Parsing runs in a thread, and that of a long text waits for its turn."""

from collections.abc import AsyncIterator, Collection
from contextlib import AbstractContextManager, AsyncExitStack, asynccontextmanager
from io import BytesIO
from typing import IO, TypeVar

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from starlette.datastructures import FormData, UploadFile
from starlette.exceptions import HTTPException

from noisecert.errors import InvalidRequestError, TooLargeError, errors_after
from noisecert.schemas.base import Strict, suggest
from noisecert_service.long_json.document import Document, is_long
from noisecert_service.routes import heavy_work
from noisecert_service.routes.receiving import MOST_TEXT_BYTES, LongText, receive_form, receive_text
from noisecert_service.settings import Settings
from noisecert_service.store import Store

JSON, MULTIPART = "application/json", "multipart/form-data"
_Schema = TypeVar("_Schema", bound=Strict)


def media_type(request: Request, *accepted: str) -> str:
    sent = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if sent not in accepted:
        raise HTTPException(415, f"send Content-Type: {' or '.join(accepted)}, not {sent[:80] or 'none'}")
    return sent


def name_of(file: UploadFile) -> str:
    return (file.filename or "upload")[:200]


class _Parser:
    """Parses one request's JSON. The first long text waits for a place, which is kept until `held` closes."""

    def __init__(self, store: Store, held: AsyncExitStack) -> None:
        self._store = store
        self._held = held
        self._has_place = False

    async def parse(self, file: IO[bytes], schema: type[_Schema]) -> Document[_Schema]:
        if is_long(file) and not self._has_place:
            await self._held.enter_async_context(heavy_work.parsing.place(self._store))
            self._has_place = True
        return await run_in_threadpool(Document, file, schema)


class Form:
    def __init__(self, parts: FormData, parser: _Parser) -> None:
        self._parts = parts
        self._parser = parser

    def files(self, name: str) -> list[UploadFile]:
        parts = self._parts.getlist(name)
        if any(isinstance(part, str | LongText) and part for part in parts):
            raise InvalidRequestError(f"{name}: must be a file, not text; with curl, write -F {name}=@PATH")
        return [part for part in parts if isinstance(part, UploadFile) and (part.filename or part.size)]

    def some_files(self, name: str) -> list[UploadFile]:
        if not (files := self.files(name)):
            raise InvalidRequestError(f"{name}: send at least one such file; with curl, write -F {name}=@PATH")
        return files

    def file(self, name: str) -> UploadFile:
        if len(files := self.files(name)) != 1:
            raise InvalidRequestError(f"{name}: send exactly one such file; with curl, write -F {name}=@PATH")
        return files[0]

    async def parsed(self, name: str, schema: type[_Schema]) -> _Schema:
        """A part that holds a JSON object of options, typed in or sent as a file."""
        return (await self.document(name, schema)).outline

    async def document(self, name: str, schema: type[_Schema]) -> Document[_Schema]:
        file = self._json(name)
        if isinstance(part := self._parts.get(name), LongText):
            await run_in_threadpool(part.recode)
        with in_part(name):
            return await self._parser.parse(file, schema)

    def _json(self, name: str) -> IO[bytes]:
        if len(self._parts.getlist(name)) > 1:
            raise InvalidRequestError(f"{name}: was sent more than once; put all its fields in one JSON object")
        part = self._parts.get(name) or "{}"
        if isinstance(part, str):
            return BytesIO(part.encode())
        if (part.size or 0) > MOST_TEXT_BYTES:
            raise TooLargeError(f"{name}: is past the limit of {MOST_TEXT_BYTES:,} bytes")
        return part.file


def in_part(name: str) -> AbstractContextManager[None]:
    """Makes an error name the part of the form that it is about."""
    return errors_after(f"{name}: ")


@asynccontextmanager
async def read_form(request: Request, names: Collection[str], store: Store, settings: Settings) -> AsyncIterator[Form]:
    media_type(request, MULTIPART)
    async with AsyncExitStack() as held:
        parts = await receive_form(request, settings)
        held.push_async_callback(parts.close)
        for name in parts:
            if name not in names:
                raise InvalidRequestError(f"unknown part {name[:80]!r}; {suggest(name, names)}")
        yield Form(parts, _Parser(store, held))


@asynccontextmanager
async def read_json(
    request: Request, schema: type[_Schema], store: Store, settings: Settings
) -> AsyncIterator[Document[_Schema]]:
    """What is parsed may be large, so drop it on leaving, before any wait for a job."""
    media_type(request, JSON)
    async with AsyncExitStack() as held:
        held.push_async_callback((text := LongText()).close)
        await receive_text(request, settings, text)
        yield await _Parser(store, held).parse(text.file, schema)
