"""The environment for what runs in a worktree, so that Python imports that worktree's code. Files are only read."""

from __future__ import annotations

import glob
import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from atm.model.errors import AtmError
from atm.settings import sources
from atm.store import files
from atm.store.files import is_within


def for_worktree(project: str, folder: str, environ: Mapping[str, str]) -> tuple[dict[str, str], str | None]:
    """For `folder`, which is `project` in a worktree. With a warning, if Python would still import other code.

    The worktree's own virtual environment comes first on PATH. An agent can write there, so never run git with this.
    """
    main = _top(project)
    tree = os.path.normpath(os.path.join(os.path.realpath(folder), os.path.relpath(main, os.path.realpath(project))))

    def moved(path: str) -> str:
        if not (os.path.isabs(path) and _is_foreign(path, main, tree)):
            return path
        return os.path.normpath(os.path.join(tree, os.path.relpath(os.path.realpath(path), main)))

    new, active = dict(environ), environ.get("VIRTUAL_ENV", "")
    if "PYTHONPATH" in new:
        new["PYTHONPATH"] = os.pathsep.join(map(moved, new["PYTHONPATH"].split(os.pathsep)))
    near = [each for each in sources.upward(os.path.realpath(folder)) if is_within(each, tree)]
    places = [moved(active), *(os.path.join(each, name) for each in near for name in (".venv", "venv"))]
    if own := next((each for each in places if is_within(each, tree) and os.path.isfile(f"{each}/pyvenv.cfg")), None):
        # The other one goes, or a program that this one lacks would be found there.
        gone = os.path.realpath(os.path.join(active or own, "bin"))
        rest = [each for each in new.get("PATH", os.defpath).split(os.pathsep) if os.path.realpath(each) != gone]
        new |= {"VIRTUAL_ENV": own, "PATH": os.pathsep.join([os.path.join(own, "bin"), *rest])}
        new.pop("PYTHONHOME", None)
    for prefix in _prefixes(new):
        if code := next((each for each in _editable(prefix) if _is_foreign(each, main, tree)), None):
            return new, (
                f"Python in {folder} may import the code in {code} instead of its own, because {prefix} has an "
                "editable install of that. Give the worktree a .venv of its own, as `uv sync` does."
            )
    return new, None


def is_the_projects(project: str, environ: Mapping[str, str]) -> bool:
    """Whether the Python in use lies in the project or imports from it."""
    paths = [each for prefix in _prefixes(environ) for each in (prefix, *_editable(prefix))]
    paths += filter(os.path.isabs, environ.get("PYTHONPATH", "").split(os.pathsep))
    return any(is_within(os.path.realpath(each), _top(project)) for each in paths)


def _top(project: str) -> str:
    return os.path.realpath(sources.work_tree(project) or project)


def _is_foreign(path: str, main: str, tree: str) -> bool:
    return is_within(real := os.path.realpath(path), main) and not is_within(real, tree)


def _prefixes(environ: Mapping[str, str]) -> list[str]:
    found = (shutil.which(name, path=environ.get("PATH", os.defpath)) for name in ("python", "python3"))
    on_path = [os.path.dirname(os.path.dirname(each)) for each in found if each]
    return [*filter(None, dict.fromkeys([environ.get("VIRTUAL_ENV", ""), *on_path]))]


def _editable(prefix: str) -> Iterator[str]:
    """The folders outside an environment from which it imports."""
    packages = os.path.join(glob.escape(prefix), "lib", "*", "site-packages")
    for path in (*glob.glob(f"{packages}/*.pth"), *glob.glob(f"{packages}/*.dist-info/direct_url.json")):
        with suppress(AtmError, OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            text = os.fsdecode(files.read_file(path, follow=True) or b"")
            if path.endswith(".pth"):
                folders = [*filter(os.path.isdir, filter(os.path.isabs, text.splitlines()))]
            else:  # its .pth file may hold code and no path
                origin = json.loads(text)
                folders = [unquote(urlsplit(origin["url"]).path)] if origin["dir_info"]["editable"] else []
            yield from (each for each in folders if not is_within(os.path.realpath(each), os.path.realpath(prefix)))
