"""The core knows nothing of agent memory, which changes it only through the hooks."""

import re

import pytest

from tests.support import ROOT

CORE = {path: path.read_text() for path in (ROOT / "sql/functions").rglob("*.sql")}
MEMORY = "".join(path.read_text() for path in (ROOT / "sql/memory").rglob("*.sql"))
HOOKS = (ROOT / "sql/functions/hooks.sql").read_text()

WORDS = re.compile(
    r"(?i)(?<![a-z])(pairs?|postings?|units?|(re)?links?|cooccurrences?|hindsight|schema graphs?|bank_id)(?![a-z])"
    r"|\b(?:g|stored|known|v_before)\.kind *(?:=|<>|IN\b|WHEN\b)"
)
# The core fills in these documented names, and stores these two columns. It decides nothing by any of them.
CARRIED = re.compile(
    r"(stale|orphan)_cooccurrences\w*|relink_(units_processed|links_added)|'took_over_hindsight'|hindsight (:=|boolean)"
    r"|g\.(has_pairs|pairs_are_ordered) := false|kind, (g\.)?has_pairs,|outbox_attnum, (g\.)?pairs_are_ordered\)"
)


def definitions(code):
    return re.findall(r"CREATE (?:OR REPLACE )?(?:FUNCTION|PROCEDURE|VIEW|TABLE|TYPE|DOMAIN) graphprune\.(\w+)", code)


def signatures(code):
    found = re.findall(r"(?s)FUNCTION graphprune\.(_hook_\w+\(.*?)\nLANGUAGE", code)
    return sorted("".join(signature.split()) for signature in found)


def knowledge_of_memory(code):
    names = set(definitions(MEMORY)) - set(definitions(HOOKS))
    named = set(re.findall(r"graphprune\.(\w+)|'(_\w+)'", code))
    return sorted(names & set(map("".join, named))) + [word[0] for word in WORDS.finditer(CARRIED.sub("", code))]


def test_neither_the_cores_code_nor_its_comments_know_of_agent_memory():
    assert {path.name: found for path, code in CORE.items() if (found := knowledge_of_memory(code))} == {}


@pytest.mark.parametrize(
    "line",
    [
        "SELECT FROM graphprune._thinned_units",
        "v_ids graphprune._ids;",
        "PERFORM graphprune._enter(g.schema_name);",
        "IF g.has_pairs THEN",
        "CASE g.kind WHEN 'table' THEN 1 END",
        "WHERE r.role = 'posting'",
        "-- A unit names it.",
    ],
)
def test_such_knowledge_is_found(line):
    assert knowledge_of_memory(line)


def test_agent_memory_replaces_every_hook_under_its_signature_and_no_other_routine():
    assert signatures(HOOKS) and signatures(MEMORY) == signatures(HOOKS)
    assert set(definitions(MEMORY)) & set(definitions("".join(CORE.values()))) == set(definitions(HOOKS))


def test_the_development_page_lists_every_hook_with_the_file_that_replaces_it():
    rows = re.findall(r"(?m)^\| (`_hook_.*?) \|.*\| `(.*)` \|$", (ROOT / "docs/development.md").read_text())
    listed = {hook: file for hooks, file in rows for hook in re.findall(r"\w+", hooks)}
    assert set(listed) == set(definitions(HOOKS))
    assert all(hook in definitions((ROOT / "sql/memory" / file).read_text()) for hook, file in listed.items())
