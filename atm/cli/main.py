"""The entry point. It imports nothing itself, because a client hook pays for every import."""

import gc
import sys


def run() -> None:
    arguments = sys.argv[1:]
    gc.set_threshold(50_000)  # start-up objects live to the end, so collecting them is wasted time
    if arguments[:1] == ["hook"] and "--help" not in arguments and "-h" not in arguments:
        from atm.cli.hook import main
    else:
        from atm.cli.dispatch import main
    status = main(arguments)
    gc.freeze()  # and so is the collection at exit
    sys.exit(status)
