from __future__ import annotations

from atm.cli import output
from atm.model.jsontext import to_line
from atm.model.light_typing import TYPE_CHECKING
from atm.model.text import visible
from atm.teams.configure import config

if TYPE_CHECKING:
    from atm.cli.options import AsJson


def command(*, json: AsJson = False) -> None:
    """Show the settings in force, and where each came from."""
    found = config(output.caller_for())
    lines = []
    for name, value in found.settings.items():
        if name == "post_send_hooks":
            entries = [(name, {key: hook[key] for key in hook if key != "source"}, hook["source"]) for hook in value]
        else:
            values = (
                {f"{name}.{key}": each for key, each in value.items()} if isinstance(value, dict) else {name: value}
            )
            entries = [(key, each, found.sources.get(key.lower(), "default")) for key, each in values.items()]
        lines += [f"{key} = {to_line(each).decode().strip()}  # {source}" for key, each, source in entries]
    output.result(found, visible("\n".join(lines)), json)
