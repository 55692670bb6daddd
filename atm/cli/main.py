"""The entry point. It imports nothing itself, because a client hook pays for every import."""

import gc
import os
import sys

_FREQUENT = ("hook", "send", "read", "ack", "tasks")


def run() -> None:
    arguments = sys.argv[1:]
    gc.set_threshold(50_000)  # start-up objects live to the end, so collecting them is wasted time
    if arguments[:1] == ["hook"] and "--help" not in arguments and "-h" not in arguments:
        from atm.cli.hook import main
    else:
        from atm.cli.dispatch import main
    status = main(arguments)
    if arguments and arguments[0] in _FREQUENT:
        os._exit(status)  # they leave no thread and nothing buffered, so taking the interpreter apart is wasted too
    gc.freeze()
    sys.exit(status)
