"""Read a request's body, once there is room for it."""

import asyncio
import ctypes
import platform
from collections import deque

from fastapi import Request

from think_twice.server.errors import ApiError
from think_twice.server.pictures import MOST_BODY_BYTES, too_large

_SMALL_BYTES = 2**20
_ROOM_BYTES = 2 * MOST_BODY_BYTES
_UPLOAD_SECONDS = 120


class Room:
    """Lets large requests take turns, because a server holds many copies of a run's input while it runs.

    One that waits has not been read, so it takes no memory. Small requests never wait.
    """

    def __init__(self, size: int = _ROOM_BYTES) -> None:
        self._free = size
        self._waiting: deque[tuple[int, asyncio.Future[None]]] = deque()

    async def take(self, size: int) -> None:
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append((size, turn))
        self._admit()
        try:
            await turn
        except asyncio.CancelledError:
            self.give_back(0 if turn.cancelled() else size)
            raise

    def give_back(self, size: int) -> None:
        self._free += size
        self._admit()

    def _admit(self) -> None:
        while self._waiting:
            size, turn = self._waiting[0]
            if not turn.cancelled():
                if size > self._free:
                    return
                self._free -= size
                turn.set_result(None)
            self._waiting.popleft()


class Body:
    """One request's body, which keeps its share of the room until it is released."""

    def __init__(self, request: Request, room: Room) -> None:
        self._request = request
        self._room = room
        self._share = 0

    async def read(self) -> bytearray:
        declared = int(self._request.headers.get("content-length") or 0)
        if declared > MOST_BODY_BYTES:
            raise too_large()
        body = bytearray()
        pieces = self._request.stream()
        while len(body) <= _SMALL_BYTES:
            piece = await anext(pieces, None)
            if piece is None:
                return body
            body += piece

        share = declared or MOST_BODY_BYTES
        await self._room.take(share)
        self._share = share
        try:
            async with asyncio.timeout(_UPLOAD_SECONDS):  # Others may be waiting for this room.
                async for piece in pieces:
                    body += piece
                    if len(body) > MOST_BODY_BYTES:
                        raise too_large()
        except TimeoutError:
            raise ApiError(408, "request_timeout", f"The body took over {_UPLOAD_SECONDS} seconds.") from None
        return body

    def release(self) -> None:
        if self._share:
            self._room.give_back(self._share)
            self._share = 0
            asyncio.get_running_loop().run_in_executor(None, _return_free_memory)


def _return_free_memory() -> None:
    """glibc keeps the large blocks that a run has freed, and the process would grow with each such run."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
