"""`.env`, read as OpenClaw reads it."""

import re

_SPACE = r"[^\S\n]*+"
_QUOTED = "|".join(rf"{quote}(?:\\{quote}|[^{quote}])*{quote}" for quote in "'\"`")
_LINE = re.compile(
    rf"{_SPACE}(?:(?:export[^\S\n]++)?(?P<name>[A-Za-z0-9_.-]++)(?:{_SPACE}=|:(?=\s)){_SPACE}"
    rf"(?:(?P<quoted>{_QUOTED}){_SPACE}(?=#|$)|(?P<bare>[^#\n]*+))|(?P<other>[^#\n]*+)).*\n?",
    re.MULTILINE,
)


def parse_dotenv(text: str) -> tuple[dict[str, str], list[int]]:
    """The variables, and the numbers of the lines that set none. Python's dotenv reads quotes unlike Node's."""
    variables, skipped, number = {}, [], 1
    for line in _LINE.finditer(text):
        if line["name"]:
            value = line["quoted"] or line["bare"].strip()
            if value.startswith('"'):
                value = value.replace("\\n", "\n").replace("\\r", "\r")
            is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\"`"
            variables[line["name"]] = value[1:-1] if is_quoted else value
        elif line["other"]:
            skipped.append(number)
        number += line[0].count("\n")
    return variables, skipped
