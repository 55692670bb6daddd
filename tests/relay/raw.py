"""A plain NATS client on a test's own server, to send what no relay would."""

import asyncio
import json

import nats

from tests.world import message


def with_client(server, work, **login):
    """Returns what `work(client)` gives, and the errors that the server reported."""
    reported = []

    async def note(error):
        reported.append(str(error))

    async def run():
        client = await nats.connect(server.url, error_cb=note, allow_reconnect=False, **login)
        try:
            result = await work(client)
            await client.flush(30)
            return result
        finally:
            await client.close()

    return asyncio.run(run()), reported


def publish(server, subject, *lines, headers=None, **login):
    data = b"".join(line if isinstance(line, bytes) else json.dumps(line).encode() + b"\n" for line in lines)
    with_client(server, lambda client: client.jetstream().publish(subject, data, 30, headers=headers), **login)


def mail(text, to="builder@dev", **keys):
    return message(text, to=to, **keys)
