"""JSON that a person wrote, perhaps with comments. An edit changes only the text of the values that changed."""

from __future__ import annotations

import json
import re
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from atm.model.jsontext import parse_document

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_STRING_OR_COMMENT = re.compile(rf"{_STRING}|//[^\r\n]*|/\*.*?\*/", re.DOTALL)
_TOKEN = re.compile(rf'{_STRING}|[^\s"\[\]{{}},:]+|\S')
_DECODER = json.JSONDecoder()


class _Member(NamedTuple):
    """An item of a list, or a key with its value. The numbers are places in the text."""

    start: int
    value: int
    end: int


def without_comments(text: str) -> str:
    """Comments become spaces, so that everything else keeps its line and column."""
    return _STRING_OR_COMMENT.sub(lambda m: m[0] if m[0][0] == '"' else re.sub(r"[^\r\n]", " ", m[0]), text)


def without_trailing_commas(text: str) -> str:
    """The comments stay, and so does every line number."""
    found = re.finditer(rf"{_STRING}|(,)(?=\s*[\]}}])", without_comments(text))
    commas = {each.start() for each in found if each[1]}
    return "".join(character for at, character in enumerate(text) if at not in commas) if commas else text


def has_comments(text: str) -> bool:
    return without_comments(text) != text


def parse(text: str) -> Any:
    plain = without_comments(text)
    return parse_document(plain.encode()) if plain.strip() else {}


def edited(text: str, wanted: Any) -> str:
    """`text`, changed to mean `wanted`."""
    if parse(text) == wanted:
        return text
    plain = text.replace("\r\n", "\n")
    if not without_comments(plain).strip():
        plain = f"{plain.rstrip()}\n{{}}\n".lstrip()
    editor = _Editor(plain)
    editor.change(len(editor.bare) - len(editor.bare.lstrip()), wanted)
    if parse(editor.text) != wanted:
        raise ValueError("it cannot be edited without changing the meaning of other lines")
    return editor.text.replace("\n", "\r\n") if "\r\n" in text else editor.text


class _Editor:
    def __init__(self, text: str) -> None:
        self.text, self.bare = text, without_comments(text)
        indent = re.search(r'^[ \t]+(?=")', self.bare, re.MULTILINE)
        self._step = indent[0] if indent else "  "

    def change(self, at: int, wanted: Any) -> None:
        """Make the value that starts at `at` equal to `wanted`."""
        found, end = _DECODER.raw_decode(self.bare, at)
        if found == wanted:
            return
        if isinstance(found, dict) and isinstance(wanted, dict):
            for key, value in wanted.items():
                if key not in found:
                    self._append(at, f"{json.dumps(key, ensure_ascii=False)}: ", value)
            for index, key in reversed([*enumerate(found)]):
                if key not in wanted:
                    self._delete(at, index)
                elif found[key] != wanted[key]:
                    self.change(self._members(at)[0][index].value, wanted[key])
        elif isinstance(found, list) and isinstance(wanted, list):
            self._change_list(at, found, wanted)
        else:
            self._splice(at, end, self._written(wanted, self._indent(at)))

    def _change_list(self, at: int, found: list[Any], wanted: list[Any]) -> None:
        """Drop the items that went, so that the others keep their comments, then match the rest by position."""
        matcher = SequenceMatcher(None, [*map(repr, found)], [*map(repr, wanted)], autojunk=False)
        for _, start, end, new_start, new_end in reversed(matcher.get_opcodes()):
            for index in reversed(range(start + new_end - new_start, end)):
                self._delete(at, index)
        for index, value in enumerate(wanted):
            members = self._members(at)[0]
            if index < len(members):
                self.change(members[index].value, value)
            else:
                self._append(at, "", value)

    def _append(self, at: int, label: str, value: Any) -> None:
        members, close = self._members(at)
        if members and "\n" not in self.text[at:close]:
            self._splice(members[-1].end, members[-1].end, f", {label}{json.dumps(value, ensure_ascii=False)}")
            return
        outer = self._indent(at)
        indent = self._indent(members[-1].start) if members else outer + self._step
        last = len(self.text[:close].rstrip())  # after any comment
        closing = "" if "\n" in self.text[last:close] else f"\n{outer}"
        self._splice(last, last, f"\n{indent}{label}{self._written(value, indent)}{closing}")
        if members:
            self._splice(members[-1].end, members[-1].end, ",")

    def _delete(self, at: int, index: int) -> None:
        members, close = self._members(at)
        member, is_last = members[index], index == len(members) - 1
        if not is_last:
            comma = self.bare.index(",", member.end)
            self._splice(comma, comma + 1, "")
        start = len(self.text[: member.start].rstrip())
        alone = re.match(r"[ \t]*\n", self.text[member.end :])
        # The line break before it may be what ends a comment.
        self._splice(start if alone or self.bare[start - 1] != " " else member.start, member.end, "")
        if is_last and index:
            comma = self.bare.index(",", members[index - 1].end)
            self._splice(comma, comma + 1, "")
        elif is_last and not self.text[at + 1 : (close := self._members(at)[1])].strip():
            self._splice(at + 1, close, "")

    def _members(self, at: int) -> tuple[list[_Member], int]:
        """What the list or object at `at` holds, and the place of its closing bracket."""
        members: list[_Member] = []
        token = self._token(at + 1)
        while token[0] not in "]}":
            start = value = token.start()
            if self.bare[at] == "{":
                value = self._token(self._token(token.end()).end()).start()
            end = _DECODER.raw_decode(self.bare, value)[1]
            members.append(_Member(start, value, end))
            if (token := self._token(end))[0] == ",":
                token = self._token(token.end())
        return members, token.start()

    def _token(self, at: int) -> re.Match[str]:
        found = _TOKEN.search(self.bare, at)
        assert found  # the text has been parsed
        return found

    def _indent(self, at: int) -> str:
        line = self.text[self.text.rfind("\n", 0, at) + 1 : at]
        return line[: len(line) - len(line.lstrip())]

    def _written(self, value: Any, indent: str) -> str:
        return json.dumps(value, indent=self._step, ensure_ascii=False).replace("\n", f"\n{indent}")

    def _splice(self, start: int, end: int, new: str) -> None:
        self.text = self.text[:start] + new + self.text[end:]
        self.bare = self.bare[:start] + new + self.bare[end:]
