"""Users' text as YAML."""

import json
import re
import textwrap
from collections.abc import Sequence


def scalar(text: str) -> str:
    """Text as YAML that reads back the same, inside brackets too."""
    if re.fullmatch(r"\w[\w./-]*(?: [\w./-]+)*", text) and text.lower() != "null":
        return text
    return "".join(
        each if each.isprintable() else f"\\U{ord(each):08x}" for each in json.dumps(text, ensure_ascii=False)
    )


def flow(texts: Sequence[str]) -> str:
    line = ", ".join(scalar(text).replace(" ", "\0") for text in texts)
    lines = textwrap.wrap(line, 100, break_long_words=False, break_on_hyphens=False)
    return "[" + "\n         ".join(lines).replace("\0", " ") + "]"
