"""The recipes for LightRAG and LangGraph, on what the real packages write. No model is called."""

import operator
import os
import subprocess
import sys
from typing import Annotated, TypedDict

import pytest
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.graph import START, StateGraph
from psycopg.conninfo import conninfo_to_dict

from tests.hosts.support import collect, example, problems, shell, values
from tests.support import ROOT


def lightrag(db, folder, *arguments):
    given = conninfo_to_dict(db.dsn)
    connection = {
        "POSTGRES_HOST": given["host"],
        "POSTGRES_PORT": given["port"],
        "POSTGRES_USER": given["user"],
        "POSTGRES_PASSWORD": given.get("password", "unused"),
        "POSTGRES_DATABASE": given["dbname"],
    }
    done = subprocess.run(
        [sys.executable, "-m", "tests.hosts.lightrag_site", *arguments],
        cwd=folder,
        env=os.environ | connection | {"PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


def keys(db, workspace):
    """The keys of every table's rows in one workspace."""
    tables = values(db, "pg_tables WHERE tablename ~ '^lightrag_'", "tablename")
    key = {"lightrag_graph_edges": "src_id || ' ' || tgt_id"}
    return {table: values(db, f"{table} WHERE workspace = '{workspace}'", key.get(table, "id")) for table in tables}


@pytest.mark.timeout(1200)  # It starts Python 15 times, which is slow on a loaded machine.
def test_lightrag_is_left_with_the_keys_that_its_own_delete_leaves_and_another_workspace_with_all(pg18, tmp_path):
    with pg18.database("template0") as db:
        db.superuser("CREATE EXTENSION vector")
        lightrag(db, tmp_path, "ours", "insert", "first", "second")
        shell(db, example("LightRAG"))
        db((ROOT / "tests/helpers.sql").read_text())
        lightrag(db, tmp_path, "theirs", "insert", "first", "second")
        before = keys(db, "ours")
        assert before == keys(db, "theirs") and len(before) == 13 and all(before.values())
        # A source on this list would lose Ada, whom the second document mentions too.
        listed = db("SELECT chunk_ids FROM lightrag_vdb_entity WHERE (workspace, entity_name) = ('ours', 'Ada')")
        assert set(listed) <= values(db, "lightrag_doc_chunks WHERE full_doc_id = 'first'", "id")

        db("DELETE FROM lightrag_doc_full WHERE (workspace, id) = ('ours', 'first')")
        for _ in range(4):
            collect(db)
        assert (keys(db, "theirs"), problems(db)) == (before, [])

        lightrag(db, tmp_path, "theirs", "delete", "first")
        assert keys(db, "ours") == keys(db, "theirs")
        assert keys(db, "ours")["lightrag_graph_nodes"] == {"Ada", "Bob", "Cy", "Zoe"}


class Chat(TypedDict):
    said: Annotated[list[str], operator.add]
    profile: dict[str, str]


def test_langgraph_keeps_the_blobs_that_its_last_checkpoints_name_and_goes_on_from_them(db):
    builder = StateGraph(Chat).add_node("reply", lambda _: {"said": ["yes"]}).add_edge(START, "reply")
    trimmed, whole = ({"configurable": {"thread_id": name}} for name in ("trimmed", "whole"))
    with PostgresSaver.from_conn_string(db.dsn) as saver:
        saver.setup()
        chat = builder.compile(checkpointer=saver)
        for thread in (trimmed, whole):
            chat.invoke({"said": ["one"], "profile": {"name": "Ada"}}, thread)
        shell(db, example("LangGraph"))
        for thread in (trimmed, whole):
            chat.invoke({"said": ["two"]}, thread)
        history = [state.values for state in chat.get_state_history(whole)]

        db("""DELETE FROM checkpoints WHERE thread_id = 'trimmed'
            AND checkpoint_id < (SELECT max(checkpoint_id) FROM checkpoints WHERE thread_id = 'trimmed')""")
        collect(db)
        left = db.rows("SELECT channel FROM checkpoint_blobs WHERE thread_id = 'trimmed' ORDER BY 1")
        assert (left, values(db, "checkpoint_writes", "thread_id")) == ([("profile",), ("said",)], {"whole"})
        assert [state.values for state in chat.get_state_history(whole)] == history
        assert chat.invoke({"said": ["three"]}, trimmed) == {
            "said": ["one", "yes", "two", "yes", "three", "yes"],
            "profile": {"name": "Ada"},
        }
    assert problems(db) == []
