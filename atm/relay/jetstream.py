"""One machine's connection to NATS JetStream, as blocking calls that any thread may make."""

from __future__ import annotations

import asyncio
import itertools
import re
import ssl
import threading
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlsplit

from nats import errors
from nats.aio.client import Client, RawCredentials
from nats.aio.msg import Msg
from nats.js import JetStreamContext, api
from nats.js import errors as js_errors

from atm.model.errors import Failed
from atm.model.ids import digest
from atm.relay import subjects

T = TypeVar("T")

_REQUEST_SECONDS = 3.0
_UPLOAD_BYTES_PER_SECOND = 20_000  # the slowest link on which a publish is not given up
_FETCH_SECONDS = 1.0
_QUIET_FETCHES = 3  # after this many, check that the consumer is still there
_REDELIVERY_SECONDS = 3.0
_DEDUPLICATION_SECONDS = 120.0
_CLUSTER_REPLICAS = 3
_NOT_A_CLUSTER, _NEEDS_MAX_BYTES = 10074, 10113
_NO_ANSWER = "the server did not answer in time"
_HEADER_BYTES = 512
_PART_BYTES = 128 * 1024  # small enough to cross a slow link before it is delivered again
_PART_HEADER = "Atm-Part"
_PART = re.compile(r"([0-9a-f]{32}) ([0-9]{1,5})/([1-9][0-9]{0,4})")


class LinkDown(Failed):
    code = "ATM_RELAY_DISCONNECTED"


class Login(NamedTuple):
    urls: list[str]
    tls: ssl.SSLContext | None
    user: str | None
    password: str | None
    credentials: str | None  # the text of a .creds file
    handshake_first: bool = False


class Part(NamedTuple):
    name: str
    number: int
    total: int


class Delivery(NamedTuple):
    machine: str | None  # from the subject, which is what the server's permissions cover
    data: bytes
    part: Part | None  # set when the envelope was too large for one NATS message
    message: Msg


class Link:
    """It never reconnects by itself: whoever receives calls `connect` again, and so the stream is checked again."""

    def __init__(self, machine: str, *, replicas: int | None, max_bytes: int | None) -> None:
        self.server = ""
        self.proven = False
        self._machine, self._replicas, self._max_bytes = machine, replicas, max_bytes
        self._attempts = itertools.count()
        self._quiet = 0
        self._client = Client()
        self._ready = False
        self._complaint: Exception | None = None
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    @property
    def connected(self) -> bool:
        return self._ready and self._client.is_connected

    def connect(self, login: Login) -> None:
        """Try the next server, and make this machine's stream and consumer if they are missing."""
        url = login.urls[next(self._attempts) % len(login.urls)]
        self.server = urlsplit(url).netloc.rpartition("@")[2]
        self.close()
        try:
            self._call(self._connect(url, login))
        except LinkDown as error:
            if str(error) == _NO_ANSWER and not login.handshake_first and not self._client.is_connected:
                raise LinkDown(f"{error}. If it begins with TLS, set tls_handshake_first under [atm.relay]") from None
            raise

    def close(self) -> None:
        self._ready = False
        with suppress(LinkDown):
            self._call(asyncio.wait_for(self._close(), _REQUEST_SECONDS))

    def publish(self, machine: str, data: bytes, envelope_id: str) -> None:
        """Returns once the server has stored all of it."""
        if not self.connected:
            raise LinkDown("not connected")
        self._call(self._publish(machine, data, envelope_id))

    def receive(self) -> Delivery | None:
        """The next delivery, or None after a moment. It comes again, and none after it, until it is acknowledged."""
        message = self._call(self._fetch())
        if message is None:
            return None
        found = _PART.fullmatch((message.headers or {}).get(_PART_HEADER, ""))
        part = Part(found[1], int(found[2]), int(found[3])) if found else None
        return Delivery(subjects.sender_of(message.subject, self._machine), message.data, part, message)

    def acknowledge(self, delivery: Delivery) -> None:
        self._call(delivery.message.ack())

    def _call(self, work: Coroutine[Any, Any, T]) -> T:
        try:
            return asyncio.run_coroutine_threadsafe(work, self._loop).result()
        except (errors.Error, OSError, ValueError) as error:
            # The library reports the true cause to a callback, and then raises something vaguer.
            vague = isinstance(error, (errors.NoServersError, TimeoutError))
            raise LinkDown(_describe((vague and self._complaint) or error)) from None

    async def _close(self) -> None:
        if self._client.is_connected:
            await self._client.close()

    async def _complain(self, error: Exception) -> None:
        self._complaint = error

    async def _connect(self, url: str, login: Login) -> None:
        self._client, self._complaint = Client(), None
        await self._client.connect(
            url,
            name=f"atm relay {self._machine}",
            error_cb=self._complain,
            allow_reconnect=False,
            max_reconnect_attempts=1,
            reconnect_time_wait=0,
            connect_timeout=int(_REQUEST_SECONDS),
            tls=login.tls,
            tls_handshake_first=login.handshake_first,
            user=login.user,
            password=login.password,
            user_credentials=RawCredentials(login.credentials) if login.credentials else None,
        )
        self.proven = await self._forgery_is_refused()
        self._js = self._client.jetstream(timeout=_REQUEST_SECONDS)
        self._subscription = await self._subscribe()
        self._ready = True

    async def _forgery_is_refused(self) -> bool:
        """Send ourselves an empty message in a name that is not ours. A server that takes it proves no sender."""
        await self._client.publish(subjects.subject(self._machine, subjects.NOBODY))
        for _ in range(2):  # the library's first ping can overtake what it has buffered
            await self._client.flush(int(_REQUEST_SECONDS))
        complaint, self._complaint = self._complaint, None
        return "permissions violation" in str(complaint).lower()

    async def _subscribe(self) -> JetStreamContext.PullSubscription:
        stream = subjects.stream(self._machine)
        try:
            await self._js.consumer_info(stream, subjects.CONSUMER)
        except js_errors.NotFoundError:
            try:
                await self._js.stream_info(stream)
            except js_errors.NotFoundError:
                await self._add_stream(stream)
            # With one delivery outstanding, a redelivery cannot be overtaken.
            await self._js.add_consumer(
                stream, durable_name=subjects.CONSUMER, max_ack_pending=1, ack_wait=_REDELIVERY_SECONDS
            )
        return await self._js.pull_subscribe_bind(subjects.CONSUMER, stream)

    async def _add_stream(self, name: str) -> None:
        config = api.StreamConfig(
            name=name,
            subjects=[subjects.subject(self._machine, subjects.ANY)],
            retention=api.RetentionPolicy.WORK_QUEUE,
            storage=api.StorageType.FILE,
            discard=api.DiscardPolicy.NEW,
            max_bytes=self._max_bytes,
            duplicate_window=_DEDUPLICATION_SECONDS,
        )
        try:
            await self._js.add_stream(config, num_replicas=self._replicas or _CLUSTER_REPLICAS)
        except js_errors.APIError as error:
            if self._replicas or error.err_code != _NOT_A_CLUSTER:
                raise
            await self._js.add_stream(config, num_replicas=1)

    async def _publish(self, machine: str, data: bytes, envelope_id: str) -> None:
        size = max(min(self._client.max_payload - _HEADER_BYTES, _PART_BYTES), _HEADER_BYTES)
        parts = [data[start : start + size] for start in range(0, len(data), size)]
        self._complaint = None
        for number, part in enumerate(parts):
            headers = {api.Header.MSG_ID.value: envelope_id}
            if len(parts) > 1:
                place = f"{digest(envelope_id, str(size))} {number}/{len(parts)}"
                headers = {api.Header.MSG_ID.value: f"{envelope_id}.{size}.{number}", _PART_HEADER: place}
            seconds = _REQUEST_SECONDS + len(part) / _UPLOAD_BYTES_PER_SECOND
            stored = await self._while_connected(
                self._js.publish(subjects.subject(machine, self._machine), part, seconds, headers=headers)
            )
            if not stored.seq:
                raise errors.Error("the server took it for a repeat of a message that it has not stored")

    async def _while_connected(self, request: Coroutine[Any, Any, T]) -> T:
        """The library lets a request wait out its time, even once the connection has closed."""
        client, task = self._client, asyncio.ensure_future(request)
        while not (await asyncio.wait([task], timeout=0.25))[0]:
            if not client.is_connected:
                task.cancel()
                raise errors.ConnectionClosedError
        if task.cancelled():
            raise errors.ConnectionClosedError
        return task.result()

    async def _fetch(self) -> Msg | None:
        try:
            [message] = await self._subscription.fetch(1, _FETCH_SECONDS)
        except TimeoutError:
            self._quiet += 1
            if self._quiet % _QUIET_FETCHES == 0:
                await self._subscription.consumer_info()
            return None
        return message


def _describe(error: BaseException) -> str:
    if isinstance(error, js_errors.NoStreamResponseError):
        return "the server has no stream for it; its relay makes one when it first connects"
    if isinstance(error, js_errors.APIError):
        if error.err_code == _NEEDS_MAX_BYTES:
            return f"{error.description}. Set max_bytes under [atm.relay], and start the relay again"
        return error.description or "JetStream does not answer; start the server with -js"
    return str(error).removeprefix("nats: ") or _NO_ANSWER
