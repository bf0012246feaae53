"""What graphprune raises, and how any failure is put into one line."""

import psycopg


class Error(Exception):
    """The root of graphprune's exceptions. The message is one line, and never empty."""


class RunFailed(Error):
    """A run ended early. What it had committed stays, and the rest can be run again."""

    def __init__(self, cause: str, stage: str) -> None:
        super().__init__(f"{cause} (stage {stage})")
        self.stage = stage


class WallTimeout(RunFailed):
    """The run's wall-clock ceiling fired. A timeout inside the work is a plain RunFailed."""


def describe(error: BaseException) -> str:
    """The cause and, where the server gave one, the fix."""
    if isinstance(error, psycopg.Error) and error.diag.message_primary:
        text = "; ".join(filter(None, [error.diag.message_primary, error.diag.message_hint]))
    elif isinstance(error, Error | psycopg.Error):
        text = str(error)
    else:
        text = f"{type(error).__name__}: {error}".removesuffix(": ")
    return printable(" ".join(text.split())) or type(error).__name__


def printable(text: str) -> str:
    """Spell out control characters, so that a user's text cannot steer a terminal or forge a log line."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
