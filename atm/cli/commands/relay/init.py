from __future__ import annotations

from atm.cli import output
from atm.model.light_typing import TYPE_CHECKING, Annotated
from atm.model.text import shell_word

if TYPE_CHECKING:
    from atm.cli.options import AsJson


def command(
    *machines: Annotated[str, "A name for every machine, this one included."],
    team: Annotated[tuple[str, ...], "A team that the machines may write to on each other. Repeat it.", "TEAM"] = (),
    dir: Annotated[str | None, "Where to write the files (default: atm-relay).", "FOLDER"] = None,
    listen: Annotated[str | None, "Where the server listens (default: 127.0.0.1:4222).", "HOST:PORT"] = None,
    url: Annotated[str | None, "How machines reach the server, if not at that address.", "URL"] = None,
    tls_cert: Annotated[str | None, "The server's certificate. It turns TLS on.", "FILE"] = None,
    tls_key: Annotated[str | None, "The key of that certificate.", "FILE"] = None,
    tls_ca: Annotated[str | None, "The authority that signed it, unless machines already trust it.", "FILE"] = None,
    json: AsJson = False,
) -> None:
    """Write a nats-server configuration, and each machine's settings and password."""
    from atm.relay.relay_init import init

    made = init(
        output.caller_for(),
        machines,
        teams=team,
        folder=dir,
        listen=listen,
        url=url,
        cert=tls_cert,
        key=tls_key,
        ca=tls_ca,
    )
    lines = [
        f"Wrote {made.folder}. It holds passwords: keep it private.",
        f"1. Start the server:  nats-server -c {shell_word(made.server_config)}",
        "2. Copy each machine's files into ~/.config/atm there, keeping their mode (0600).",
        "   If it already has a config.toml, add the new one to the end of it.",
        *(f"     {name}: {place}" for name, place in made.machines.items()),
        "3. On each machine:   atm relay",
    ]
    output.done(made, "\n".join(lines), json)
