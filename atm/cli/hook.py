"""`atm hook CLIENT [EVENT]`. Nearly every call has nothing to deliver, and ends here with almost nothing imported."""

import os

_PAYLOAD_BYTES = 32 * 1024 * 1024


def main(arguments: list[str]) -> int:
    """Never fails: in every client, some failing status discards the user's prompt."""
    data: bytes | None = b""
    try:
        data = _payload()
        if os.environ.get("ATM_TASK_ID"):
            return 0  # `atm work` started this client for one task, and the member's other mail is not for it
        if data and _nothing_to_do(arguments[1:], data):
            return 0
    except Exception:
        pass  # the full hook meets the same trouble, and logs it
    try:
        from atm.cli.hook_reply import respond
    except Exception as error:  # atm is being upgraded under a running client
        os.write(2, f"atm hook could not start: {error!r}\n".encode(errors="replace"))
        return 0
    return respond(arguments[1:], data)


def _payload() -> bytes | None:
    parts, size = [], 0
    while not os.isatty(0) and (part := os.read(0, 65536)):
        parts.append(part)
        if (size := size + len(part)) > _PAYLOAD_BYTES:
            return None
    return b"".join(parts)


def _nothing_to_do(words: list[str], data: bytes) -> bool:
    import json

    from atm.agents import adapters
    from atm.agents.hooks import hook_shortcut

    client, *event_name = words
    adapter = adapters.named(client)
    event = adapter.parse(json.loads(data), *event_name)
    if event.moment is None or not adapter.is_own_hook(event, os.environ):
        return bool(event.name)
    return hook_shortcut.nothing_to_do(_root(), event)


def _root() -> str:
    home = next(found for name in ("ATM_HOME", "HOME", "USERPROFILE") if (found := os.environ.get(name, "").strip()))
    return os.path.join(home, ".atm")
