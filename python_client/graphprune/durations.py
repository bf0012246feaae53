"""How people write a length of time, on the command line and in Django's settings."""

import math

_SECONDS_IN = {"s": 1, "m": 60, "h": 3_600, "d": 86_400}


def to_seconds(given: object, least: float = 0, most: float = 1e10) -> float:
    """Read a duration such as 90s, 10m, 1.5h or 7d. Anything else raises a ValueError that says what to give."""
    text = str(given).strip()
    amount, unit = (text[:-1], text[-1]) if text[-1:] in _SECONDS_IN else (text, "s")
    try:
        seconds = float(amount) * _SECONDS_IN[unit]
    except ValueError:
        seconds = math.nan
    if not math.isfinite(seconds):
        raise ValueError("give a number of seconds, or a number with one of s, m, h and d, as in 10m")
    if not least <= seconds <= most:
        raise ValueError(f"give between {least:g} and {most:,.0f} seconds")
    return seconds
