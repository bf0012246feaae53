"""Reading a date as files spell it. What could mean two dates is refused."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone

from dateutil import parser

from graphprune.memory.documents import InvalidDocument

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# These are the zone names of RFC 2822. CST is left out, because it also means China Standard Time.
_ZONE_HOURS = {"UTC": 0, "GMT": 0, "UT": 0, "EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
# dateutil reads JavaScript's GMT+0100 with POSIX's opposite sign, and cannot skip the name that follows it.
_AROUND_AN_OFFSET = re.compile(r"(?:GMT|UTC) ?(?=[+-]\d)|(?<=[+-]\d{4}) \([^()]*\)$")


class _Unclear(Exception):
    """Its message completes a sentence that begins with the value, as in "is ambiguous"."""


def read_date(value: object) -> datetime | None:
    try:
        if isinstance(value, int | float) and not isinstance(value, bool):
            return _from_number(value)
        if isinstance(value, str):
            return _from_text(value.strip().upper()) if value.strip() else None
        if value is None:
            return None
        cause = "is not a date"
    except _Unclear as error:
        cause = str(error)
    except (ValueError, ArithmeticError):
        cause = "is not a date"
    raise InvalidDocument(f"event_date {repr(value)[:60]} {cause}; write it as 2026-03-01 or 2026-03-01T09:00:00Z")


def _from_number(milliseconds: float) -> datetime:
    if abs(milliseconds) < 1e10:  # Any larger number cannot be seconds, which would put it after the year 2286.
        raise _Unclear("is ambiguous: it is too small to be surely milliseconds since 1970")
    return _EPOCH + timedelta(milliseconds=milliseconds)


def _from_text(text: str) -> datetime:
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    if len(text) > 100:
        raise ValueError
    text = _AROUND_AN_OFFSET.sub("", text)

    def parse(default: datetime, dayfirst: bool = False) -> datetime:
        return parser.parse(text, default=default, dayfirst=dayfirst, tzinfos=_zone)

    # dateutil silently fills in missing parts, and guesses whether the day or the month comes first. So the text is
    # parsed with different defaults and orders, and is accepted only if the answers agree.
    one, other = datetime(2000, 1, 1), datetime(2004, 3, 15)
    when = parse(one)
    if when != parse(other) or f"{when.year:04}" not in text:
        raise _Unclear("needs a day, a month and a year of four digits")
    if not text.startswith(f"{when.year:04}") and when != parse(one, dayfirst=True):
        raise _Unclear("is ambiguous: the day or the month could come first")
    return when


def _zone(name: str | None, offset: int | None) -> timezone:
    if not name:
        return timezone(timedelta(seconds=offset or 0))
    if name not in _ZONE_HOURS:
        raise _Unclear(f"has the zone {name}, which needs to be an offset such as +01:00")
    return timezone(timedelta(hours=_ZONE_HOURS[name]))
