"""AsyncClient: the same methods as Client, many waits on few threads, and cancelling that loses nothing."""

import inspect
import textwrap

from atm import AsyncClient, Client
from tests.interface.test_docs import blocks

START = """
import asyncio, resource, threading
from atm import AsyncClient, NotFound
lead, builder = AsyncClient("team-lead", "dev"), AsyncClient("builder", "dev")
async def listening():
    while {each.name: each.presence for each in await lead.status()}["builder"] != "listening":
        await asyncio.sleep(0.02)
async def unread():
    return [each.text for each in await builder.read(mode="unread_only", mark=False)]
"""


def run(world, body):
    world.run_python(f"{START}async def main():{textwrap.indent(textwrap.dedent(body), '    ')}\nasyncio.run(main())")


def test_it_has_every_method_of_client():
    def methods(kind):
        return {name: [*inspect.signature(each).parameters] for name, each in vars(kind).items() if name[0] != "_"}

    assert methods(AsyncClient) == methods(Client), "add it at the end of atm/async_client.py"


def test_the_example_in_the_manual_drives_a_plan(world):
    [example] = blocks("docs/scripts.md", "py")
    assert world.run_python(example) == "".join(f"Task {id} done: Finished\n" for id in ("parser", "docs"))


def test_200_waits_share_a_few_threads_and_hold_a_file_each(dev):
    run(
        dev,
        f"""
        import glob
        resource.setrlimit(resource.RLIMIT_NOFILE, (300, 300))
        sent = await lead.send("builder", "Work", task_id="T-1")
        waits = [asyncio.create_task(lead.wait("T-1", timeout=100)) for _ in range(200)]
        while len(glob.glob("{dev.team()}/presence/team-lead/listen.*")) < 200:
            assert not any(each.done() for each in waits), [each.result() for each in waits if each.done()]
            await asyncio.sleep(0.05)
        assert threading.active_count() < 10
        await builder.done("T-1", "Green")
        assert [each.reached for each in await asyncio.gather(*waits)] == [True] * 200
        """,
    )


def test_cancelling_marks_nothing(dev):
    run(
        dev,
        """
        reading = asyncio.create_task(builder.read(timeout=100))
        await listening()
        reading.cancel()
        await lead.send("builder", "kept")
        await asyncio.wait([reading])
        assert reading.cancelled() and await unread() == ["kept"]
        try:
            async with asyncio.timeout(None) as limit, builder.claim() as messages:
                limit.reschedule(0)
                await asyncio.sleep(100)
        except TimeoutError:
            assert len(messages) == 1 and await unread() == ["kept"]
        await builder.read()
        for delay in range(30):  # whenever the cancel lands, the mail is either returned or still unread
            await lead.send("builder", "raced")
            reading = asyncio.create_task(builder.read())
            await asyncio.sleep(delay / 4000)
            reading.cancel()
            await asyncio.wait([reading])
            assert len(await builder.read()) + (0 if reading.cancelled() else len(reading.result())) == 1
        """,
    )


def test_claims_take_turns_and_streams_and_errors_come_through(dev):
    run(
        dev,
        """
        events = builder.watch()
        for number in range(9):
            await lead.send("builder", str(number))
        assert (await anext(events)).message.text == "0"
        await events.aclose()
        async def take():
            async with builder.claim(limit=1) as messages:
                await asyncio.sleep(0.01)
                return messages[0].text
        assert sorted(await asyncio.gather(*(take() for _ in range(9)))) == list("012345678")
        [error] = await asyncio.gather(lead.send("nobody", "hi"), return_exceptions=True)
        assert isinstance(error, NotFound)
        await lead.add_task("job")
        assert [each.event async for each in lead.work("reviewer", ["true"], drain=True)] == ["started", "done"]
        """,
    )
