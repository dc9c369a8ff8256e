"""Read a config's TOML, and name the slips that editors, web pages and habit put in it."""

import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Any

from fitd.options import OptionError

_HIDDEN = re.compile(
    "[\u00a0\u2000-\u200b\u202f\u2060\u3000\ufeff]"
)  # spaces that look plain, or like nothing
_STRING_OR_COMMENT = re.compile(r""""(?:\\.|[^"\\])*"|'[^']*'|#.*""")
_DECIMAL_COMMA = r"\d,\d"
_SAVE_AS_UTF8 = 'save the file as UTF-8, not as UTF-16 ("Unicode") or in a code page ("ANSI")'

# For a line that is not TOML, with its strings emptied. The first that matches is the mend.
_SLIPS = (
    ("\0", _SAVE_AS_UTF8),
    (r"^\s*```", "remove the code fence"),
    ("[“”„‘’«»]", 'use straight quotes (") in place of curly ones'),
    (r"[^\t -~]", "retype the {character} in plain ASCII, or put it in quotes"),
    (r"=\s*\[?\s*(?!true|false)(?i:true|false|yes|no|on|off)\b", "write true or false, in lower case"),
    (rf"=\s*[-+]?\d*{_DECIMAL_COMMA}", "write a number with a decimal point, and no comma"),
    (r"^\s*[\w.-]+\s*:", "write name = value"),
    (r"(^|\s)(;|//)", "start a comment with #"),
    (r"=\s*\[?\s*(?!true|false|inf\b)([a-zA-Z/]|[\d.]+\s*[a-df-z])", "put text and durations in quotes"),
)


def read_tables(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise OptionError(f"{path} is not UTF-8 at line {line}; {_SAVE_AS_UTF8}") from None
    lines = text.split("\n")
    try:
        tables = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        mend = _mend_line(lines[int(place[1]) - 1] if place else lines[-1])
        raise OptionError(f"{path} is not TOML: {error}{mend}") from None
    for number, source in enumerate(lines, 1):
        for quoted in _STRING_OR_COMMENT.findall(source):
            if not quoted.startswith("#") and (hidden := _HIDDEN.search(quoted)):
                raise OptionError(
                    f"{path} has a {_name(hidden[0])} inside the quotes at line {number}; retype the text, "
                    f"or if the name really has one, write \\u{ord(hidden[0]):04x} in double quotes"
                )
    return tables


def with_mend(fault: str, table: object) -> str:
    """A fault that starts with an option's name, and what its spelling in the table suggests."""
    name = fault.partition(":")[0]
    if not isinstance(table, dict):
        return fault
    if name not in table and (spelt := next((key for key in table if key.lower() == name), None)):
        return f"{name}: missing; write {spelt} in lower case"
    if not isinstance(value := table.get(name), str):
        return fault
    plain = unicodedata.normalize("NFKC", value).strip(" .").lower()
    if plain != value and repr(plain) in fault:
        return f'{fault}; write exactly "{plain}"'
    if re.match(rf"[-+]?\d*{_DECIMAL_COMMA}", plain):
        return f"{fault}; write a decimal point, and no comma"
    if re.fullmatch(r"true|false|[-+]?[\d.]+", plain) and re.search(
        "should be .*(number|integer|bool)", fault
    ):
        return f"{fault}; remove the quotes"
    return fault


def _mend_line(line: str) -> str:
    bare = _STRING_OR_COMMENT.sub(lambda found: "" if found[0].startswith("#") else '""', line)
    for pattern, mend in _SLIPS:
        if found := re.search(pattern, bare):
            return f"; {mend.format(character=_name(found[0][0]))}"
    return "; put text that has a backslash in 'single quotes'" if "\\" in line else ""


def _name(character: str) -> str:
    return unicodedata.name(character, f"character {ord(character)}").lower()
