"""Links that a repository brings with it. Whoever wrote the repository chose where they lead."""

from __future__ import annotations

import os
from collections.abc import Mapping

from atm.git.run import Git
from atm.model.errors import BadFile
from atm.settings import sources
from atm.store.files import is_within

_MOST_LINKS = 40


def check_writable(path: str, environ: Mapping[str, str]) -> None:
    """Raises if a write to `path` would leave a work tree through a link that its repository tracks."""
    end, home = os.path.realpath(path), os.path.realpath(environ.get("HOME") or os.sep)
    for link in _links_to(os.path.abspath(path)):
        top = sources.work_tree(os.path.dirname(link))
        if top is None or top == home:  # a repository of dotfiles is the user's own
            continue
        leaves = not is_within(end, top) or ".git" in os.path.relpath(end, top).lower().split(os.sep)
        git = Git(top, environ, os.path.join(top, ".git"))
        if leaves and git.ask("ls-files", "--", f":(literal,icase){os.path.relpath(link, top)}"):
            raise BadFile(
                f"{link} is a link that the repository tracks, and writing through it would change {end}",
                "Nothing was written there. Remove the link, or if it is your own, untrack it with `git rm --cached`.",
            )


def _links_to(path: str) -> list[str]:
    """Each link that is followed on the way there."""
    links: list[str] = []
    paths = [path]
    while paths and len(links) < _MOST_LINKS:
        for each in filter(os.path.islink, sources.upward(paths.pop())):
            link = os.path.join(os.path.realpath(os.path.dirname(each)), os.path.basename(each))
            if link not in links:
                links.append(link)
                paths.append(os.path.join(os.path.dirname(link), os.readlink(link)))
    return links
