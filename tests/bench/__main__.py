"""The benchmark: `make bench`, or `make bench ARGS="commands --peers"`. It prints ratios and gates nothing."""

import argparse
import importlib
import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.world import REPOSITORY, World

PARTS = [
    "commands",
    "attachments",
    "client",
    "conversations",
    "board",
    "landing",
    "attention",
    "growth",
    "idle",
    "mcp",
    "relay",
    "upkeep",
]


def from_a_wheel(scratch):
    """Install atm as a user would, and run the benchmark again with that Python."""
    subprocess.run([sys.executable, "-m", "venv", scratch / "venv"], check=True)
    python = scratch / "venv" / "bin" / "python"
    install = [python, "-m", "pip", "install", "--quiet", "--no-cache-dir", f"{REPOSITORY}[all]", "pytest"]
    subprocess.run(install, check=True, stderr=subprocess.DEVNULL)
    return subprocess.run([python, "-m", "tests.bench", "--installed", *sys.argv[1:]], cwd=REPOSITORY).returncode


def main(scratch):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of: {' '.join(PARTS)}")
    parser.add_argument("--peers", action="store_true", help="also install and time hcom and agent-mail-cli")
    parser.add_argument("--rust", type=os.path.abspath, help="also time the Rust atm at this path")
    parser.add_argument("--installed", action="store_true", help="time the atm beside this Python as it is")
    asked = parser.parse_args()
    if not asked.installed:
        return from_a_wheel(scratch)
    print(f"Python {platform.python_version()}, {platform.system()} {platform.machine()}, {os.cpu_count()} cores")
    parts = dict.fromkeys(asked.parts or PARTS, ())
    if asked.peers or asked.rust:
        parts["peers"] = (asked.peers, asked.rust)
    for name, arguments in parts.items():
        print(f"\n| {name} | Figure | Target |\n|---|---|---|")
        world = World(scratch / name)
        try:
            for what, figure, target in importlib.import_module(f"tests.bench.{name}").measure(world, *arguments):
                print(f"| {what} | {figure:.2f} | {target} |", flush=True)
        finally:
            world.stop()
    return 0


with tempfile.TemporaryDirectory(prefix="atm-bench-") as folder:
    sys.exit(main(Path(folder)))
