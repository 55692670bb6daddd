"""What a worktree needs and a checkout does not bring: ignored files, and submodules.

`git submodule` is not used. It obeys .gitmodules and each submodule's `.git` file, and an agent may edit both.
A submodule comes from the project's own copy, so no address is ever opened.
"""

from __future__ import annotations

import glob
import os
import shutil
from collections.abc import Iterator
from typing import NamedTuple

from atm.git.run import Git, GitFailed
from atm.model.errors import AtmError
from atm.model.text import plural
from atm.settings import sources
from atm.store import files
from atm.store.files import is_within

INCLUDE = ".worktreeinclude"


def copy_included(project: Git, tree: str) -> list[str]:
    """Copy the ignored files that .worktreeinclude lists, if `tree` lacks them. Returns warnings."""
    if not os.path.isfile(listing := os.path.join(project.folder, INCLUDE)):
        return []
    words = ("ls-files", "-z", "-oi", f"--exclude-from={listing}", "--", f":(exclude){sources.WORKTREES}")
    try:
        missing = [each for each in project.run(*words).fields if not os.path.lexists(os.path.join(tree, each))]
        wanted = _ignored(project, missing)
        # One that is not ignored there too would be committed, with whatever secret it holds.
        there = Git(tree, project.environ, project.text("rev-parse", "--absolute-git-dir"))
        safe = set(_ignored(there, [each for each in wanted if _is_direct(tree, os.path.dirname(each))]))
    except GitFailed as error:
        return [f"{INCLUDE} was not followed: {error}"]
    left: dict[str, list[str]] = {}
    for path in wanted:
        if path not in safe:
            left.setdefault("git would not ignore that there, or a link is in the way", []).append(path)
            continue
        try:
            _copy(project.folder, path, tree)
        except OSError as error:
            left.setdefault(error.strerror or str(error), []).append(path)
    return [
        f"{tree} did not get {plural(len(paths), 'file')} of {INCLUDE} ({', '.join(paths[:3])}): {why}"
        for why, paths in left.items()
    ]


def _ignored(git: Git, paths: list[str]) -> list[str]:
    asked = b"".join(b"./%s\0" % os.fsencode(each) for each in paths)  # a leading colon would mean something
    found = git.run("check-ignore", "--no-index", "-z", "--stdin", stdin=asked, ok=(0, 1)).fields if paths else []
    return [each.removeprefix("./") for each in found]


def _copy(top: str, path: str, tree: str) -> None:
    source, target = os.path.join(top, path), os.path.normpath(os.path.join(tree, path))
    os.makedirs(os.path.dirname(target), exist_ok=True)
    if os.path.islink(source):
        stays_inside = is_within(real := os.path.realpath(source), os.path.realpath(top))
        os.symlink(os.readlink(source) if stays_inside else real, target)
        return
    aside = files.aside(target)  # half a file would pass for a whole one next time
    try:
        with open(source, "rb") as old, open(aside, "xb") as new:
            os.chmod(aside, os.stat(source).st_mode & 0o777)
            shutil.copyfileobj(old, new)
        os.replace(aside, target)
    finally:
        files.remove(aside)


def _is_direct(top: str, path: str) -> bool:
    """Whether no link lies on the way there."""
    return os.path.realpath(os.path.join(top, path)) == os.path.normpath(os.path.join(os.path.realpath(top), path))


class _Submodule(NamedTuple):
    commit: str
    git: Git  # with the git folder that `git submodule` would give it
    copies: list[str]  # the git folders that it has in the project's other work trees

    def source_of(self, commit: str) -> str | None:
        copies = (Git(each, self.git.environ, each) for each in self.copies)
        return next((each.folder for each in copies if each.ask("cat-file", "-e", commit) is not None), None)


def fill_submodules(tree: Git) -> list[str]:
    """Bring each submodule to the commit that the index records. Edits in one are kept. Returns warnings."""
    warnings = []
    for each in _submodules(tree) if os.path.lexists(os.path.join(tree.folder, ".gitmodules")) else ():
        try:
            _fill(each)
        except (AtmError, OSError) as error:
            warnings.append(f"the submodule {each.git.folder} is not at its commit: {error}")
    return warnings


def work_in_submodules(tree: Git) -> list[str]:
    """The files changed in submodules, and each submodule with a commit that only this worktree has."""
    found = []
    for each in _submodules(tree):
        inner = os.path.relpath(each.git.folder, tree.folder)
        if not os.path.isdir(each.git.git_dir or "") or os.path.isdir(os.path.join(each.git.folder, ".git")):
            found += [inner] if files.names_in(each.git.folder) else []
        elif files.names_in(each.git.folder):
            found += [os.path.join(inner, path) for path in changed_files(each.git)]
            found += [] if each.source_of(each.git.text("rev-parse", "HEAD")) else [inner]
    return found


def changed_files(tree: Git) -> list[str]:
    """Whatever the user's settings hide. git is kept out of submodules, where it would obey their `.git` files."""
    words = ("status", "--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=dirty")
    return [each[3:] for each in tree.run("--no-optional-locks", *words).fields]


def recorded_submodules(tree: Git) -> dict[str, str]:
    """The path of each, and its commit."""
    entries = (each.split("\t", 1) for each in tree.run("ls-files", "-z", "-s").fields if each.startswith("160000 "))
    return {path: entry.split()[1] for entry, path in entries}


def _submodules(tree: Git, copies: list[str] | None = None) -> Iterator[_Submodule]:
    """Each is given before those within it are looked for. `copies` are the other git folders of `tree`."""
    if not (recorded := recorded_submodules(tree)):
        return
    own = os.path.realpath(tree.text("rev-parse", "--absolute-git-dir"))
    if copies is None:
        shared = os.path.realpath(os.path.join(tree.folder, tree.text("rev-parse", "--git-common-dir")))
        copies = [each for each in (shared, *glob.glob(f"{glob.escape(shared)}/worktrees/*")) if each != own]
    words = ("config", "--no-includes", "-z", "--blob=HEAD:.gitmodules", "--get-regexp", r"^submodule\..*\.path$")
    settings = (each.partition("\n") for each in tree.run(*words, ok=None).fields)
    names = {path: key.removeprefix("submodule.").removesuffix(".path") for key, _, path in settings}
    for path, commit in recorded.items():
        name = names.get(path, path)
        # git refuses such names too: the one leaves the git folder, and the other lies in another submodule's.
        is_odd = {"", ".", ".."} & {*name.split("/")} or any(name.startswith(f"{each}/") for each in names.values())
        if is_odd or not _is_direct(tree.folder, path):
            continue
        found = [os.path.join(each, "modules", name) for each in copies]
        found += [os.path.join(os.path.dirname(each), path, ".git") for each in copies if each.endswith("/.git")]
        git = Git(os.path.join(tree.folder, path), tree.environ, os.path.join(own, "modules", name))
        yield (submodule := _Submodule(commit, git, [*filter(os.path.isdir, found)]))
        if os.path.isdir(git.git_dir or ""):
            yield from _submodules(git, submodule.copies)


def _fill(submodule: _Submodule) -> None:
    commit, git, _ = submodule
    own, marker = git.git_dir or "", os.path.join(git.folder, ".git")
    if os.path.isfile(marker) and git.ask("rev-parse", "HEAD") == commit:
        return
    os.makedirs(git.folder, exist_ok=True)
    if git.ask("cat-file", "-e", commit) is None:
        if (source := submodule.source_of(commit)) is None:
            raise GitFailed("the project's own copy lacks it. Run `git submodule update --init --recursive` there.")
        if not os.path.isdir(own):
            Git(source, git.environ, source).run("clone", "-q", "--bare", "--", source, own)
        git.run("fetch", "-q", "--no-recurse-submodules", "--", source, commit)
    git.run("config", "core.bare", "false")
    git.run("checkout", "-q", *([] if files.names_in(git.folder) else ["--force"]), "--detach", commit)
    files.write_file(marker, os.fsencode(f"gitdir: {os.path.relpath(own, os.path.realpath(git.folder))}\n"), mode=0o644)
