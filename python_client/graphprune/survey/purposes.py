"""Guessing from a table's name and shape what its rows are for. Only their owner can know."""

import re
from collections.abc import Sequence

from graphprune.survey.catalog import Reference, Table

# Unless a name settles it, a share above this more likely shows a wrong guess than garbage.
MOST_PLAUSIBLE_SHARE = 0.9

# Each pattern is matched with the end of a table's name, since frameworks put the app first and run words together.
_FOR_NAMING = re.compile(
    "(tag|label|keyword|topic|term|blob|file|upload|attachment|asset|media|image|photo|picture|avatar|thumbnail"
    "|address|(?<!id)entit(y|ie))(e?s)?$"
)
_PEOPLE_AND_RIGHTS = re.compile("(user|account|customer|person|people|employee|author|role|permission)s?$")
_WORTH_KEEPING = re.compile(
    "(member|profile|contact|team|group|tenant|organi[sz]ation|compan(y|ie)|workspace|project|site|setting|config"
    "|token|session|migration|countr(y|ie)|currenc(y|ie)|language|locale|region|type|status|state|plan|workflow"
    "|task|job|collection|page|post|article|comment|message|document|product|order|invoice|payment|revision)(e?s)?$"
)
_LOG = re.compile("((?<!b)(?<!cata)(?<!dia)log|log_?entr(y|ie)|audit|audit_?trail|histor(y|ie)|event|^version)s?$")


def is_named_for_naming(table: Table) -> bool:
    """Whether the name alone says that a row is worthless once nothing names it. A profile is no file."""
    name = table.name.lower()
    return bool(_FOR_NAMING.search(name)) and not _WORTH_KEEPING.search(name)


def exists_to_be_named(table: Table) -> bool:
    """A table with a telling name does or does not. Any other does, unless it belongs to something."""
    if is_named_for_naming(table):
        return True
    # A tenant's column is part of a unique key, as in (tenant_id, name). An owner's is not.
    scopes = {column for key in table.unique_keys if len(key) > 1 for column in key}
    belongs = any(key.named is not table and not set(key.columns) <= scopes for key in table.foreign_keys)
    return not (_WORTH_KEEPING.search(table.name.lower()) or is_never_garbage(table) or belongs)


def is_never_garbage(table: Table) -> bool:
    """Whether its rows matter even when what they name is gone, as those of logs, people and rights do."""
    has_logins = any("password" in name.lower() or name.lower() == "email" for name in table.columns)
    return has_logins or is_log(table) or bool(_PEOPLE_AND_RIGHTS.search(table.name.lower()))


def is_log(table: Table) -> bool:
    """A log outlives what it names on purpose. So does Wagtail's index of references, which only repeats others."""
    return bool(_LOG.search(table.name.lower())) or table.name == "wagtailcore_referenceindex"


def likeliest_parent(guesses: Sequence[Reference]) -> list[Reference]:
    """The one table that a column's name points at, if there is one: parent_id or owner_id could name any."""
    fitting = []
    for guess in guesses:
        (column,), (target,) = guess.columns, guess.targets
        noun = re.sub("(?<=.)[eisy]+$", "", re.split("_|(?<=[a-z])(?=[A-Z])", guess.named.name)[-1].lower())
        if noun in column.name.lower() and column.type_class == target.type_class:
            fitting.append(guess)
    # blog_post_id is named for both blog_posts and posts.
    longest = max((len(guess.named.name) for guess in fitting), default=0)
    best = [guess for guess in fitting if len(guess.named.name) == longest]
    return best if len(best) == 1 else []
