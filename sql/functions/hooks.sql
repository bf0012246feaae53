-- The hooks: the only routines through which an extra can change what the core does. An extra is loaded after the
-- core, and replaces them. It may also add kinds of row to the queue, as tables that inherit from _queued. The one
-- extra is in sql/memory.
--
-- The bodies here are what the core does alone. An extra must do the same for every graph that is not its own.

-- The draft g, or one of the extra's own in its place. A draft that has no table stands for a whole schema.
CREATE OR REPLACE FUNCTION graphprune._hook_draft(g graphprune._attached)
RETURNS graphprune._attached
LANGUAGE sql STABLE
AS $$ SELECT g $$;

-- The schemas that `install` attaches when none is named: with p_every all that it could, and else the usual ones.
CREATE OR REPLACE FUNCTION graphprune._hook_discover(p_every boolean)
RETURNS SETOF text
LANGUAGE sql STABLE
AS $$ SELECT '' WHERE false $$;

-- What the extra decides for this graph. sql/schema.sql explains the fields.
CREATE OR REPLACE FUNCTION graphprune._hook_preset(g graphprune._attached)
RETURNS graphprune._preset
LANGUAGE sql IMMUTABLE
AS $$ SELECT NULL::graphprune._preset $$;

-- A graph whose foreign keys have just been found, with any other references and roles that it has.
CREATE OR REPLACE FUNCTION graphprune._hook_describe(g graphprune._attached)
RETURNS graphprune._attached
LANGUAGE sql STABLE
AS $$ SELECT g $$;

-- The tables that a graph relies on besides those of its references.
CREATE OR REPLACE FUNCTION graphprune._hook_tables(g graphprune._attached)
RETURNS oid[]
LANGUAGE sql STABLE
AS $$ SELECT '{}'::oid[] $$;

-- More faults that make a graph unfit. With p_to_read, only those that keep its tables from being read.
CREATE OR REPLACE FUNCTION graphprune._hook_faults(g graphprune._attached, p_to_read boolean)
RETURNS TABLE (problem text, hint text)
LANGUAGE sql STABLE
AS $$
    SELECT format('no graph is named %L', g.schema_name), 'if that is a schema, run graphprune install --memory'
    WHERE g.table_name IS NULL
$$;

-- More triggers that a graph should have. triggers/expected.sql explains the columns.
CREATE OR REPLACE FUNCTION graphprune._hook_triggers(g graphprune._attached)
RETURNS TABLE (host_table oid, job text, name text, event text, clauses text, routine text)
LANGUAGE sql STABLE
AS $$ SELECT 0::oid, '', '', '', '', '' WHERE false $$;

-- Queues entities of one bank that an operator has named.
CREATE OR REPLACE FUNCTION graphprune._hook_enqueue(g graphprune._attached, p_bank text, p_keys text[])
RETURNS void
LANGUAGE sql
AS $$ SELECT graphprune._queue_changes(g.id, 'enqueue', p_keys) $$;

-- What other kinds of row in the queue say of these entities (see orphans/grace.sql). p_bank may narrow the search.
CREATE OR REPLACE FUNCTION graphprune._hook_events(g graphprune._attached, p_bank text, p_keys text[])
RETURNS graphprune._candidate[]
LANGUAGE sql STABLE
AS $$ SELECT '{}'::graphprune._candidate[] $$;

-- Does the work of one batch of a pass, in a graph that has been locked and verified.
CREATE OR REPLACE FUNCTION graphprune._hook_batch(g graphprune._attached, s graphprune._scope, p_pass text)
RETURNS graphprune._outcome
LANGUAGE sql
AS $$ SELECT graphprune._prune(g, s) $$;

-- Reads one page for a rescan of something other than the entities. Returns where to go on, or NULL after the last.
CREATE OR REPLACE FUNCTION graphprune._hook_rescan(
    g graphprune._attached, s graphprune._scope, p_rescan graphprune._rescans
)
RETURNS text[]
LANGUAGE sql
AS $$ SELECT NULL::text[] $$;

-- Up to p_count banks that have due work and are to get a worker's turn of their own, starting after p_after.
CREATE OR REPLACE FUNCTION graphprune._hook_next_banks(g graphprune._attached, p_after text, p_count integer)
RETURNS text[]
LANGUAGE sql
AS $$ SELECT '{}'::text[] $$;

-- Whether a graph has a bank of this name.
CREATE OR REPLACE FUNCTION graphprune._hook_has_bank(p_graph text, p_bank text)
RETURNS boolean
LANGUAGE sql
AS $$ SELECT false $$;

-- A row for each bank that `audit` shows, with how much garbage it has that is no entity.
CREATE OR REPLACE FUNCTION graphprune._hook_audit(g graphprune._attached)
RETURNS TABLE (bank text, stale bigint)
LANGUAGE sql STABLE
AS $$ SELECT '', 0 $$;

-- Whether the host has a collector of its own, whose backlog this graph takes over and gives back.
CREATE OR REPLACE FUNCTION graphprune._hook_takes_over(g graphprune._attached)
RETURNS boolean
LANGUAGE sql STABLE
AS $$ SELECT false $$;

-- Takes over a slice of that backlog, and says whether there may be more.
CREATE OR REPLACE FUNCTION graphprune._hook_adopt(p_graph text)
RETURNS boolean
LANGUAGE sql
AS $$ SELECT false $$;

-- Gives a slice back, once the graph's triggers are gone. `kept` counts the entities that were held back.
CREATE OR REPLACE FUNCTION graphprune._hook_hand_back(p_graph_id uuid, OUT more boolean, OUT kept bigint)
LANGUAGE sql
AS $$ SELECT false, 0 $$;

-- The tables of ours, besides _run, into which a role with the rights of a writer may insert.
CREATE OR REPLACE FUNCTION graphprune._hook_writable()
RETURNS name[]
LANGUAGE sql IMMUTABLE
AS $$ SELECT '{}'::name[] $$;
