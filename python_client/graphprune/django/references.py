"""Finding the content types in an entry's references and in its rule, without a database.

A content type's id differs between databases, and `flush` can give it to another model. So an entry writes
{app.Model}, and never the id. Only the server parses a reference: this module knows no more than its words.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator

_WORD = re.compile(
    r"""
      (?P<constant> [eE]'(?:[^'\\]|\\.|'')*' | '(?:[^']|'')*' | \$(?P<tag>\w*)\$.*?\$(?P=tag)\$ | \d+ )
    | (?P<name> "(?:[^"\\]|\\.|"")*" | [^\W\d][\w$]* )  # A JSON path's strings are quoted as names are.
    | \*\*\s*\{[^{}]*\}                                 # These braces hold the depths of a JSON path's wildcard.
    | \{(?P<model>[^{}]*)\}
    | \S
    """,
    re.VERBOSE | re.DOTALL,
)
_NUMBERS = re.compile(r"['{\s+]*\d[\d,'}\s]*")  # Such as 7, '7' and '{7,8}'.
_BETWEEN_COMPARISONS = {"where", "and", "or", "when", "then", "else"}

Word = re.Match[str]


def models_in(text: str) -> list[str]:
    """The labels that stand in braces."""
    return [word["model"].strip() for word in _WORD.finditer(text) if word["model"] is not None]


def with_ids(text: str, id_of: Callable[[str], int]) -> str:
    """The text with a number in place of each {app.Model}."""
    return _WORD.sub(lambda word: word[0] if word["model"] is None else str(id_of(word["model"].strip())), text)


def with_models(text: str, columns: Collection[str], label_of: Callable[[str], str]) -> str:
    """The text with {app.Model} in place of each number that is compared with one of these columns."""
    for number in reversed(list(numbers_in(text, columns))):
        label = label_of(number[0].strip("'"))
        text = f"{text[: number.start()]}{{{label}}}{text[number.end() :]}"
    return text


def numbers_in(text: str, columns: Collection[str]) -> Iterator[Word]:
    """The numbers that share a comparison with one of these columns."""
    comparisons: list[list[Word]] = [[]]
    for word in _WORD.finditer(text):
        if word[0].lower() in _BETWEEN_COMPARISONS:
            comparisons.append([])
        else:
            comparisons[-1].append(word)
    for words in comparisons:
        if any(name in columns for name in _names(words)):
            yield from (word for word in words if word["constant"] and _NUMBERS.fullmatch(word[0]))


def leading_names(text: str) -> list[str]:
    """The parts of the dotted name that begins a reference, so its table is the last but one.

    Where terms in parentheses follow the table, the last part is empty.
    """
    words = list(_WORD.finditer(text))
    length = 1
    while length + 1 < len(words) and words[length][0] == ".":
        length += 2
    return list(_names(words[:length:2]))


def names_in(text: str) -> set[str]:
    return set(_names(_WORD.finditer(text)))


def _names(words: Iterable[Word]) -> Iterator[str]:
    """Each word as PostgreSQL would read it for a name. One that is no name gives an empty string."""
    for word in words:
        name = word["name"] or ""
        yield name[1:-1].replace('""', '"') if name.startswith('"') else name.lower()


def quoted(name: str) -> str:
    """The name in quotes. A db_table may have them already, which is how a model names its schema."""
    return name if name.startswith('"') and name.endswith('"') else '"' + name.replace('"', '""') + '"'
