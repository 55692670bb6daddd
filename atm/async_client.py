"""`Client` for asyncio. It runs the same code, off the event loop.

A call that may wait runs as a greenlet on one of a few shared threads, and gives that thread up whenever it pauses.
"""

from __future__ import annotations

import asyncio
import functools
import itertools
import os
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from contextlib import asynccontextmanager, suppress
from typing import Any, Concatenate, ParamSpec, TypeVar

from greenlet import getcurrent, greenlet  # type: ignore[import-untyped, unused-ignore]

from atm.client import Client, Duration, Path, Stop
from atm.model.message import Message
from atm.store import clock

T = TypeVar("T")
P = ParamSpec("P")

_THREADS = 4
_PAUSE_PER_CALL = 0.001  # many waits each look less often, so that together they stay cheap
_turns = itertools.count()


class _SharedThread:
    """A call stays on the one that it began on, as its greenlet and its SQLite connections must."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._calls = 0
        threading.Thread(target=self._serve, name="atm-waits", daemon=True).start()

    def run(self, function: Callable[[], T]) -> Awaitable[T]:
        return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(self._drive(function), self._loop))

    def _serve(self) -> None:
        driver = getcurrent()
        clock.share_this_thread(driver.switch)
        self._loop.run_forever()

    async def _drive(self, function: Callable[[], T]) -> T:
        call = greenlet(function)
        self._calls += 1
        try:
            while True:
                seconds_or_result = call.switch()
                if call.dead:
                    result: T = seconds_or_result
                    return result
                await asyncio.sleep(seconds_or_result + _PAUSE_PER_CALL * (self._calls - 1))
        finally:
            self._calls -= 1


@functools.cache
def _shared_thread(process: int, number: int) -> _SharedThread:
    """By process, since a forked child has none of its parent's threads."""
    return _SharedThread()


class _Call:
    """One call's thread, and its `stop`."""

    def __init__(self, stop: Any) -> None:
        self.thread = _shared_thread(os.getpid(), next(_turns) % _THREADS)
        self._users_stop = stop
        self._cancelled = False
        self._gave_up = False

    def stop(self) -> bool:
        self._gave_up = self._cancelled
        return self._gave_up or bool(self._users_stop and self._users_stop())

    async def run(self, function: Callable[[], T]) -> T:
        def cancel() -> None:
            self._cancelled = True

        return await _see_through(self.thread.run(function), cancel, lambda: self._gave_up)

    async def clean_up(self, function: Callable[[], object]) -> None:
        await _see_through(self.thread.run(function))


async def _see_through(
    work: Awaitable[T], cancel: Callable[[], None] = lambda: None, gave_up: Callable[[], bool] = lambda: False
) -> T:
    """Work that was cancelled too late may have marked mail. So it returns its result, and the next await raises."""
    future, cancelled = asyncio.ensure_future(work), None
    while not future.done():
        try:
            await asyncio.wait([future])
        except asyncio.CancelledError as error:
            cancelled = error
            cancel()
    if cancelled:
        if future.exception() or gave_up():
            raise cancelled
        asyncio.get_running_loop().call_soon(_cancel_again, asyncio.current_task())
    return future.result()


def _cancel_again(task: asyncio.Task[Any] | None) -> None:
    if task and task.cancelling() and not task.done():  # a time-out takes its request back as its block ends
        task.uncancel()
        task.cancel()


def _brief(
    method: Callable[Concatenate[Client, P], T],
) -> Callable[Concatenate[AsyncClient, P], Coroutine[Any, Any, T]]:
    @functools.wraps(method)
    async def run(self: AsyncClient, /, *args: P.args, **kwargs: P.kwargs) -> T:
        bound = functools.partial(method, self._client, *args, **kwargs)
        return await _see_through(asyncio.get_running_loop().run_in_executor(None, bound))

    return run


def _waiting(
    method: Callable[Concatenate[Client, P], T],
) -> Callable[Concatenate[AsyncClient, P], Coroutine[Any, Any, T]]:
    @functools.wraps(method)
    async def run(self: AsyncClient, /, *args: P.args, **kwargs: P.kwargs) -> T:
        kwargs["stop"] = (call := _Call(kwargs.get("stop"))).stop
        return await call.run(lambda: method(self._client, *args, **kwargs))

    return run


def _stream(
    method: Callable[Concatenate[Client, P], Iterator[T]],
) -> Callable[Concatenate[AsyncClient, P], AsyncIterator[T]]:
    async def follow(call: _Call, events: Iterator[T]) -> AsyncIterator[T]:
        try:
            while (event := await call.run(lambda: next(events, None))) is not None:
                yield event
        finally:
            if close := getattr(events, "close", None):
                await call.clean_up(close)

    @functools.wraps(method)
    def start(self: AsyncClient, /, *args: P.args, **kwargs: P.kwargs) -> AsyncIterator[T]:
        kwargs["stop"] = (call := _Call(kwargs.get("stop"))).stop
        return follow(call, method(self._client, *args, **kwargs))  # begun here, so that no later event is missed

    return start


class AsyncClient:
    """The methods of `Client`, as coroutines and async iterators. A call that raises CancelledError marks nothing."""

    def __init__(self, identity: str | None = None, team: str | None = None, home: Path | None = None) -> None:
        self._client = Client(identity, team, home)

    @asynccontextmanager
    async def claim(
        self, *, ack: bool = False, limit: int | None = None, timeout: Duration | None = None, stop: Stop = None
    ) -> AsyncIterator[list[Message]]:
        """Unread mail, oldest first: marked on a clean exit, and still unread after an exception or a cancel."""
        call = _Call(stop)
        block = self._client.claim(ack=ack, limit=limit, timeout=timeout, stop=call.stop)

        def abandon() -> None:
            with suppress(asyncio.CancelledError):
                block.__exit__(asyncio.CancelledError, asyncio.CancelledError(), None)

        try:
            yield await call.run(block.__enter__)
        except BaseException:
            await call.clean_up(abandon)
            raise
        await call.clean_up(lambda: block.__exit__(None, None, None))

    send = _waiting(Client.send)
    read = _waiting(Client.read)
    ack = _brief(Client.ack)
    ask = _waiting(Client.ask)
    reply = _brief(Client.reply)
    wait = _waiting(Client.wait)
    wait_all = _waiting(Client.wait_all)
    show = _brief(Client.show)
    retract = _brief(Client.retract)
    search = _brief(Client.search)
    watch = _stream(Client.watch)
    status = _brief(Client.status)
    tasks = _brief(Client.tasks)
    add_task = _brief(Client.add_task)
    add_plan = _brief(Client.add_plan)
    edit_task = _brief(Client.edit_task)
    reject = _brief(Client.reject)
    next_task = _waiting(Client.next_task)
    release = _brief(Client.release)
    done = _brief(Client.done)
    fail = _brief(Client.fail)
    cancel = _brief(Client.cancel)
    reassign = _brief(Client.reassign)
    work = _stream(Client.work)
    land = _stream(Client.land)
    diff = _brief(Client.diff)
    report = _brief(Client.report)
    up = _waiting(Client.up)
    down = _brief(Client.down)
    init = _brief(Client.init)
    teams = _brief(Client.teams)
    members = _brief(Client.members)
    add_member = _brief(Client.add_member)  # type: ignore[arg-type]  # a keyword could be "self"
    remove_member = _brief(Client.remove_member)
    import_team = _brief(Client.import_team)
    link = _brief(Client.link)
    whoami = _brief(Client.whoami)
    config = _brief(Client.config)
    aliases = _brief(Client.aliases)
    set_alias = _brief(Client.set_alias)
    remove_alias = _brief(Client.remove_alias)
    trust = _brief(Client.trust)
    setup = _brief(Client.setup)
    join = _brief(Client.join)
    hold = _brief(Client.hold)
    relay_init = _brief(Client.relay_init)  # type: ignore[arg-type]
    clear = _brief(Client.clear)
    gc = _brief(Client.gc)
    backup = _brief(Client.backup)
    restore = _brief(Client.restore)
    doctor = _brief(Client.doctor)
    log = _brief(Client.log)
    tail = _stream(Client.tail)
