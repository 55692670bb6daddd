"""Standard output. The SDK does not say when a result is out, and mail may be marked only then."""

from __future__ import annotations

import asyncio
import json
import os
import sys
from collections import deque

from atm.mcp.call import Call
from atm.model.errors import AtmError, Failed
from atm.store import files


class Wire:
    """What the SDK writes to. Only the event loop calls it."""

    def __init__(self) -> None:
        self._fd = os.dup(1)
        os.dup2(2, 1)  # stray output must not pass for protocol
        for fd in (0, self._fd):
            if sys.platform != "win32":
                os.set_blocking(fd, True)  # Node leaves its children's pipes non-blocking
        self._held: dict[str, Call] = {}
        self._marking: list[Call] = []
        self.late_warnings: deque[str] = deque()  # from after a result was out; the next result carries them

    def hold(self, request: object, call: Call) -> None:
        """Finish `call` once the result of this request is written."""
        self.drop(request)
        self._held[str(request)] = call

    def drop(self, request: object) -> None:
        if call := self._held.pop(str(request), None):
            call.abandon()

    def marking(self) -> list[Call]:
        """Calls that the client may have the result of, but whose marks are not stored yet."""
        self._marking = [call for call in self._marking if not call.finished.is_set()]
        return self._marking.copy()

    async def write(self, line: str) -> None:
        message = json.loads(line) if self._held else {}
        request = str(message.get("id"))
        if "error" in message:
            self.drop(request)
        if "result" in message and request in self._held:
            self._marking.append(self._held[request])
        try:
            await asyncio.to_thread(files.write_all, self._fd, line.encode())
        except OSError:
            # The client is gone. The SDK would wait for one more line of input first, with mail claimed.
            os._exit(Failed.exit_code)
        # A cancellation may have dropped it during a slow write.
        if "result" in message and (call := self._held.pop(request, None)):
            asyncio.get_running_loop().run_in_executor(None, self._mark, call)

    async def flush(self) -> None:
        """Writes are unbuffered."""

    def _mark(self, call: Call) -> None:
        shown = len(call.caller.warnings)
        try:
            call.showing.close()
        except AtmError as error:
            call.caller.warn(f"the last {call.tool} was not finished, so its mail may come again: {error}")
        finally:
            self.late_warnings += call.caller.warnings[shown:]
            call.finished.set()
