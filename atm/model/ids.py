"""Message ids: UUIDs that are random, or derived so that a retry arrives at the same one."""

from __future__ import annotations

import os
from binascii import crc32

SHORT = 8
MIN_PREFIX = 4
_HEX = frozenset("0123456789abcdef")


def digest(*parts: str | bytes) -> str:
    """32 hex digits that depend on each part and on where it ends."""
    try:
        from _blake2 import blake2b  # the same function as hashlib's, without loading OpenSSL
    except ImportError:
        from hashlib import blake2b

    state = blake2b(digest_size=16)
    for part in parts:
        data = part.encode("utf-8", "surrogatepass") if isinstance(part, str) else part
        state.update(b"%d:" % len(data))
        state.update(data)
    return state.hexdigest()


def checksum(data: bytes) -> bytes:
    """Enough to notice an accident in a cache. Ids, and whatever else lasts, use `digest`."""
    return b"%08x" % crc32(data)


def new_id() -> str:
    return _uuid(os.urandom(16).hex(), "4")


def derived_id(*parts: str) -> str:
    return _uuid(digest(*parts), "8")


def task_key(task_id: str) -> str:
    """The same for two spellings of one task id. As in the indexes, only ASCII letters match in either case."""
    return task_id.encode("utf-8", "surrogatepass").lower().decode("utf-8", "surrogatepass")


def id_prefix(text: str) -> str | None:
    """The start of an id in its stored spelling, from any letter case, with or without hyphens."""
    digits = text.strip().lower().replace("-", "")
    if not MIN_PREFIX <= len(digits) <= 32 or not _HEX.issuperset(digits):
        return None
    return _hyphenated(digits).rstrip("-")


def whole_id(value: object) -> str | None:
    prefix = id_prefix(value) if isinstance(value, str) else None
    return prefix if prefix and len(prefix) == 36 else None


def shortest_prefix(message_id: str, others: list[str]) -> str:
    shared = max((len(os.path.commonprefix([message_id, other])) for other in others), default=0)
    return message_id[: max(SHORT, shared + 1)]


def _uuid(digits: str, version: str) -> str:
    variant = "89ab"[int(digits[16], 16) % 4]
    return _hyphenated(digits[:12] + version + digits[13:16] + variant + digits[17:])


def _hyphenated(digits: str) -> str:
    return "-".join((digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:]))
