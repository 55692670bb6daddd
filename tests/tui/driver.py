"""Textual's pilot, in a process of its own that sees only the scratch home."""

import asyncio
import importlib
import sys
import time

from tests.world import REPOSITORY, World, finish


def piloted(who="team-lead", size=(80, 24)):
    """Turns `async def test(top, dev)` into a test. The screen starts at `await top.open()`."""

    def decorate(scene):
        def test(dev):
            words = (scene.__module__, scene.__name__, dev.folder)
            code = "from tests.tui.driver import main; main()"
            finish(dev.python(code, *words, who=who, warm="top", env={"PYTHONPATH": str(REPOSITORY)}), timeout=300)

        test.scene, test.size = scene, size
        return test

    return decorate


def main():
    module, name, folder = sys.argv[1:]
    test = getattr(importlib.import_module(module), name)
    asyncio.run(drive(test.scene, World(folder), test.size))


async def drive(scene, world, size):
    from contextlib import AsyncExitStack

    try:
        async with AsyncExitStack() as stack:
            await scene(Driver(stack, size), world)
    finally:
        world.stop()


class Driver:
    def __init__(self, stack, size):
        self._stack, self._size = stack, size

    async def open(self, until="Members: "):
        from atm.tui.app import Top
        from atm.tui.session import open_session
        from atm.wiring import new_caller

        self.app = Top(open_session(new_caller()))
        self.pilot = await self._stack.enter_async_context(self.app.run_test(size=self._size, notifications=True))
        await self.sees(until)

    @property
    def text(self):
        """What is on the screen."""
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    def line(self, holding):
        return next((line for line in self.text.splitlines() if holding in line), "")

    def colour(self, text):
        segments = (segment for strip in self.app.screen._compositor.render_strips() for segment in strip)
        return next(segment.style.color for segment in segments if text in segment.text)

    async def until(self, condition):
        deadline = time.monotonic() + 90
        while not condition():
            assert time.monotonic() < deadline, f"it never happened:\n{self.text}"
            await asyncio.sleep(0.05)

    async def sees(self, *texts):
        await self.until(lambda: all(text in self.text for text in texts))

    async def press(self, *keys):
        await self.pilot.press(*keys)

    async def type(self, text):
        from textual.events import Paste

        self.app.post_message(Paste(text))
        await self.pilot.pause()
