"""What is in a member's worktree, as a tree of git's, whatever the member has staged or committed."""

from __future__ import annotations

import os
import shutil
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from atm.git import furnish
from atm.git.run import Git, as_input
from atm.land.merging import named
from atm.store import files

MOST_BYTES = 50_000_000
MOST_NEW_FILES = 2000


class Snapshot(NamedTuple):
    tree: str
    changed: list[str]
    left_out: list[str]  # files and folders that cannot land, or should not
    reasons: list[str]


def with_own_index(git: Git) -> Git:
    """On a copy of the index, so that the member is not disturbed, and a stale index.lock stops nothing."""
    own = os.path.join(git.git_dir or "", "atm-index")
    files.remove(f"{own}.lock")
    files.remove(own)
    with suppress(FileNotFoundError):
        shutil.copy2(os.path.join(git.git_dir or "", "index"), own)  # git needs its time too
    return git._replace(index_file=own)


def differences(git: Git) -> dict[str, str]:
    """The letter by which each path differs from the index: ? if it is new, and D if it is gone."""
    words = ("status", "--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=dirty")
    return {each[3:]: each[1] for each in git.run(*words).fields if each[1] != " "}


def take(git: Git, base: str, is_not_work: Callable[[str], bool]) -> Snapshot:
    """`git` has an index of its own, which ends up holding the tree. Nothing that is left out is read."""
    tracked_but_ignored = ("ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
    added_by_force = set(git.run(*tracked_but_ignored).fields)
    git.run("read-tree", "--reset", base)
    added_by_force.difference_update(git.run(*tracked_but_ignored).fields if added_by_force else ())
    if overlooked := [each[2:] for each in git.run("ls-files", "-z", "-v").fields if each[0].islower()]:
        git.run("update-index", "--no-assume-unchanged", "-z", "--stdin", stdin=as_input(overlooked))
    found = {path: "M" for path in added_by_force if _is_file(git, path)} | differences(git)
    found = {path: letter for path, letter in found.items() if not is_not_work(path)}
    faults = _faults(git, found)
    left_out = [path for paths in faults.values() for path in paths]
    skipped = set(left_out)
    changed = [path for path in found if path.removesuffix("/") not in skipped]
    if gone := [path for path in changed if found[path] == "D"]:
        git.run("update-index", "--force-remove", "-z", "--stdin", stdin=as_input(gone))
    if there := [path for path in changed if found[path] != "D"]:
        git.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=as_input(there))
    return Snapshot(git.text("write-tree"), changed, left_out, [reason for reason, paths in faults.items() if paths])


def _faults(git: Git, found: dict[str, str]) -> dict[str, list[str]]:
    has_submodules = os.path.lexists(os.path.join(git.folder, ".gitmodules"))
    submodules = furnish.recorded_submodules(git) if has_submodules else {}
    inside = furnish.work_in_submodules(git) if submodules else []
    edited = [each for each in submodules if any(f"{path}/".startswith(f"{each}/") for path in inside)]
    there = [path.removesuffix("/") for path, letter in found.items() if letter != "D"]
    nested = [path for path in there if path not in submodules and not _is_file(git, path) and _size(git, path)]
    large = [path for path in there if _size(git, path) > MOST_BYTES]
    new = [path.removesuffix("/") for path, letter in found.items() if letter == "?"]
    places, crowded = Counter(path.split("/")[0] for path in new), set()
    left = len(new)
    for place, count in places.most_common():
        if left > MOST_NEW_FILES:
            crowded.add(place)
            left -= count
    return {
        f"Edits inside a submodule cannot land: {named(inside)}.": edited,
        f"A repository within the project cannot land: {named(nested)}. Copy its files without .git.": nested,
        f"A file over 50 MB does not land: {named(large)}. Leave it out, or have .gitignore list it.": large,
        f"At most {MOST_NEW_FILES:,} new files land, and it has {len(new):,} new files: {named(sorted(crowded))}. "
        "Have .gitignore list those that are generated.": [path for path in new if path.split("/")[0] in crowded],
    }


def _is_file(git: Git, path: str) -> bool:
    whole = os.path.join(git.folder, path)
    return os.path.islink(whole) or os.path.isfile(whole)


def _size(git: Git, path: str) -> int:
    try:
        return os.lstat(os.path.join(git.folder, path)).st_size
    except OSError:  # its member may still be at work
        return 0
