"""Tell an option that is arithmetic from one that is only an awkward name."""

import re
from functools import lru_cache

from fitd_client.arithmetic import Expression, parse
from fitd_client.functions import FUNCTIONS

_BRACKETED = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")
_CODE = re.compile(
    r"(?<!\w)(?<!\w )[a-z_][a-z0-9_]*\("  # a call, unlike CO(GT) or Time (s)
    rf"|^(?:lag|{'|'.join(FUNCTIONS)})\s+\(.*[,+*^]"
    r"|\blambda\b.*:|[(\[{].*\bfor\b.*\bin\b|\bif\b.*\belse\b"
)
_OPERATOR = re.compile(r"[+*^<>=&|;()\[\]]|[-/]\s*$")  # outside brackets, where a name has its unit


def check(text: str) -> None:
    """Raises ValueError for what is meant as code, and is faulty."""
    try:
        parse(text, stream=True)
    except ValueError as error:
        if _is_code(text):
            raise ValueError(f"{error}. If it is all one field's name, put backticks around it") from None


@lru_cache(maxsize=4096)
def interpret(text: str) -> Expression | str:
    """The expression, or the name of the one field that is meant."""
    try:
        expression = parse(text, stream=True)
    except ValueError:
        return text
    if len(expression.names) == 1 and _bare(expression.names[0]) == _bare(text):
        return expression.names[0]
    return expression


def _bare(text: str) -> str:
    return re.sub(r"[\s`]", "", text)


def _is_code(text: str) -> bool:
    if len(text) > 256:
        return True
    text = re.sub(r"`[^`]+`", "N", text)
    if _CODE.search(text) or "`" in text:
        return True
    while (shorter := _BRACKETED.sub("N", text)) != text:
        text = shorter
    return bool(_OPERATOR.search(text))
