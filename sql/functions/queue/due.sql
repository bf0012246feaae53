-- Which rows of the queue are due, and locking them for a batch.
--
-- A bank is one tenant's share of an agent-memory graph; a table graph has a single bank, named ''. Triggers mostly
-- leave a row's bank NULL, since finding it would slow the writer. A collector later screens the row: it drops what
-- is plainly in use, and queues the rest with its bank. The state says how far a row has come:
--
--   state   the row                                           is due
--   fresh   has no bank yet, and its reason has no grace      at once
--   young   has no bank yet, and its reason has a grace       a grace after counted_from
--   ready   has its bank, and its reason has no grace         at once
--   grace   has its bank, and its reason has a grace          a grace after counted_from
--   retry   was tried, and met a setback (see retry.sql)      at counted_from
--
-- A graph's rows of one kind and one state are a part of its queue. A scope (s) says what one batch may take.

-- When a row falls due. After a table was reloaded, no row does for one grace, because a restore may still be
-- loading the uses that keep its entities.
CREATE OR REPLACE FUNCTION graphprune._due_at(
    p_state text, p_counted_from timestamptz, p_grace interval, p_reloaded_at timestamptz
)
RETURNS timestamptz
LANGUAGE sql STABLE
AS $$
    SELECT greatest(
        p_counted_from + CASE WHEN p_state IN ('young', 'grace') THEN p_grace ELSE interval '0' END,
        p_reloaded_at + p_grace)
$$;

-- The rule of _due_at, turned into a bound on counted_from, so that an index can serve it.
CREATE OR REPLACE FUNCTION graphprune._due_until(s graphprune._scope, p_state text)
RETURNS timestamptz
LANGUAGE sql IMMUTABLE
AS $$
    SELECT CASE p_state WHEN 'young' THEN s.young_by WHEN 'grace' THEN s.graced_by ELSE s.due_by END
$$;

-- The scope of a batch of p_size entities.
--
-- With p_no_grace_since, rows that are still waiting are taken too. Those that were tried after that time are not,
-- or a run would try a failing row for ever.
--
-- A worker's turn (p_turn) on a graph with banks either collects in one bank or, given none, only screens. It screens
-- rows during their grace, which keeps the queue short. The delete still waits for the grace to end.
CREATE OR REPLACE FUNCTION graphprune._scope_of(
    g graphprune._attached, p_bank text, p_size integer,
    p_no_grace_since timestamptz DEFAULT NULL, p_turn boolean DEFAULT false, p_skip_slow boolean DEFAULT false
)
RETURNS graphprune._scope
LANGUAGE plpgsql
AS $$
DECLARE
    s graphprune._scope;
BEGIN
    s.graph_id := g.id;
    s.bank := p_bank;
    s.max_entities := p_size;
    -- With three pairs for each entity, the default batch takes about 100 ms on the densest benchmark graph.
    s.max_pairs := 3 * p_size;
    s.screens := NOT p_turn OR p_bank IS NULL;
    s.collects := NOT p_turn OR p_bank IS NOT NULL OR NOT g.has_pairs;
    s.skips_slow := p_skip_slow;

    s.due_by := clock_timestamp();
    s.graced_by := s.due_by - g.grace;
    s.young_by := CASE WHEN p_turn THEN s.due_by ELSE s.graced_by END;
    s.on_hold := (g.reloaded_at + g.grace > s.due_by) IS TRUE;
    IF p_no_grace_since IS NOT NULL THEN
        s := graphprune._without_waiting(s);
        s.tried_before := p_no_grace_since;
    END IF;

    s.due := graphprune._due(s);
    RETURN s;
END
$$;

-- The same scope, as if every grace, every delay before a retry and the hold after a reload were over.
CREATE OR REPLACE FUNCTION graphprune._without_waiting(s graphprune._scope)
RETURNS graphprune._scope
LANGUAGE plpgsql IMMUTABLE
AS $$
DECLARE
    c_end_of_time CONSTANT timestamptz := timestamptz 'infinity';
BEGIN
    s.on_hold := false;
    s.due_by := c_end_of_time;
    s.graced_by := c_end_of_time;
    s.young_by := c_end_of_time;
    RETURN s;
END
$$;

-- Whether the scope lets a batch take a due row, given how that row's last try went.
CREATE OR REPLACE FUNCTION graphprune._may_try(s graphprune._scope, p_tried_at timestamptz, p_setback text)
RETURNS boolean
LANGUAGE sql IMMUTABLE
AS $$
    SELECT p_tried_at IS NULL
        OR (p_tried_at >= s.tried_before OR s.skips_slow AND graphprune._was_slow(p_setback)) IS NOT TRUE
$$;

-- The parts of the queue that have due rows, in the order in which a batch takes them.
CREATE OR REPLACE FUNCTION graphprune._due(s graphprune._scope)
RETURNS graphprune._queue_part[]
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    c_without_bank CONSTANT graphprune._queue_part[] := ARRAY[
        ('postings', 'fresh'),
        ('changes', 'fresh'), ('changes', 'young'),
        ('sources', 'fresh'), ('sources', 'young'),
        ('pairs', 'young'),
        ('rescan', 'fresh'), ('rescan', 'young'),
        ('gap', 'young')
    ]::graphprune._queue_part[];
    c_with_bank CONSTANT graphprune._queue_part[] := ARRAY[
        ('postings', 'retry'), ('postings', 'ready'),
        ('entity', 'retry'), ('entity', 'ready'), ('entity', 'grace'),
        ('pairs', 'retry'), ('pairs', 'ready'), ('pairs', 'grace'),
        ('units', 'retry'), ('units', 'ready')
    ]::graphprune._queue_part[];
    v_in_any_bank graphprune._queue_part[] := CASE WHEN s.screens THEN c_without_bank END
        || CASE WHEN s.collects AND s.bank IS NULL THEN c_with_bank END;
    v_due graphprune._queue_part[] := '{}'::graphprune._queue_part[];
BEGIN
    IF s.on_hold THEN
        RETURN v_due;
    END IF;
    IF cardinality(v_in_any_bank) > 0 THEN
        v_due := ARRAY(
            SELECT part
            FROM unnest(v_in_any_bank) part
            WHERE EXISTS (SELECT FROM graphprune._due_rows(s, part.kind, part.state) OFFSET 0)
        );
    END IF;
    IF s.bank IS NOT NULL THEN
        v_due := v_due || ARRAY(
            SELECT part
            FROM unnest(c_with_bank) part
            WHERE EXISTS (SELECT FROM graphprune._due_rows_in_bank(s, part.kind, part.state) OFFSET 0)
        );
    END IF;
    RETURN v_due;
END
$$;

-- Whether rows of this kind were due when the scope last asked: in one of p_states or, by default, in any.
CREATE OR REPLACE FUNCTION graphprune._is_due(s graphprune._scope, p_kind text, p_states text[] DEFAULT NULL)
RETURNS boolean
LANGUAGE plpgsql IMMUTABLE
AS $$
DECLARE
    v_part graphprune._queue_part;
BEGIN
    FOREACH v_part IN ARRAY s.due LOOP
        IF v_part.kind = p_kind AND (p_states IS NULL OR v_part.state = ANY (p_states)) THEN
            RETURN true;
        END IF;
    END LOOP;
    RETURN false;
END
$$;

-- The same rows as _queued. A query on that table probes the index of every child table, whatever kind it asks for.
-- table_kind is a constant for each child, so a test of it skips all the others. That saves about 0.3 ms of the 4 ms
-- that a small drain takes.
CREATE OR REPLACE FUNCTION graphprune._queued_by_table()
RETURNS TABLE (
    table_kind text, tid tid, graph_id uuid, kind text, state text, bank text,
    counted_from timestamptz, tried_at timestamptz, setback text
)
LANGUAGE sql STABLE
AS $$
    SELECT 'postings', ctid, graph_id, kind, state, bank, counted_from, tried_at, setback
    FROM graphprune._lost_postings
    UNION ALL
    SELECT 'changes', ctid, graph_id, kind, state, bank, counted_from, tried_at, setback
    FROM graphprune._changed_entities
    UNION ALL
    SELECT 'sources', ctid, graph_id, kind, state, bank, counted_from, tried_at, setback
    FROM graphprune._lost_sources
    UNION ALL
    SELECT 'entity', ctid, graph_id, kind, state, bank, counted_from, tried_at, setback
    FROM graphprune._unused_entities
    UNION ALL
    SELECT 'pairs', ctid, graph_id, kind, state, bank, counted_from, tried_at, setback
    FROM graphprune._doubted_pairs
    UNION ALL
    SELECT 'units', ctid, graph_id, kind, state, bank, counted_from, tried_at, setback
    FROM graphprune._thinned_units
    UNION ALL
    SELECT 'rescan', ctid, graph_id, kind, state, bank, counted_from, tried_at, setback
    FROM graphprune._rescans
    UNION ALL
    SELECT 'gap', ctid, graph_id, kind, state, bank, counted_from, tried_at, setback
    FROM graphprune._gaps
$$;

-- The due rows of one kind and state, oldest first. The queue has one index by time and one by bank and time. They
-- spell the time differently, so with sorting disabled the ORDER BY alone chooses between them.
CREATE OR REPLACE FUNCTION graphprune._due_rows(s graphprune._scope, p_kind text, p_state text)
RETURNS TABLE (tid tid, bank text)
LANGUAGE sql STABLE
AS $$
    SELECT q.tid, q.bank
    FROM graphprune._queued_by_table() q
    WHERE q.table_kind = p_kind
      AND (q.graph_id, q.kind, q.state) = (s.graph_id, p_kind COLLATE "C", p_state COLLATE "C")
      AND q.counted_from <= graphprune._due_until(s, p_state)
      AND graphprune._may_try(s, q.tried_at, q.setback)
    ORDER BY q.counted_from
$$;

-- The same as _due_rows, within the scope's bank. It reads _queued itself: through _queued_by_table, the cost of a
-- worker's turn grew with the number of banks.
CREATE OR REPLACE FUNCTION graphprune._due_rows_in_bank(s graphprune._scope, p_kind text, p_state text)
RETURNS TABLE (tid tid)
LANGUAGE sql STABLE
AS $$
    SELECT q.ctid
    FROM graphprune._queued q
    WHERE (q.graph_id, q.kind, q.state) = (s.graph_id, p_kind COLLATE "C", p_state COLLATE "C")
      AND q.bank = s.bank
      AND q.counted_from AT TIME ZONE 'UTC' <= graphprune._due_until(s, p_state) AT TIME ZONE 'UTC'
      AND graphprune._may_try(s, q.tried_at, q.setback)
    ORDER BY q.counted_from AT TIME ZONE 'UTC'
$$;

-- Locks due rows of one kind that no other collector holds, until their sizes fill p_room. It looks only in the
-- parts that s.due lists.
CREATE OR REPLACE FUNCTION graphprune._lock_due(
    s graphprune._scope, p_kind text, p_room bigint, p_states text[] DEFAULT '{fresh, young, ready, grace, retry}'
)
RETURNS tid[]
LANGUAGE plpgsql
AS $$
DECLARE
    v_tids tid[] := '{}'::tid[];
    v_kind text;
    v_state text;
    v_rows refcursor;
    v_tid tid;
    v_size bigint;
BEGIN
    FOREACH v_kind, v_state IN ARRAY s.due LOOP
        CONTINUE WHEN v_kind <> p_kind OR v_state <> ALL (p_states) OR p_room <= 0;

        -- These repeat _due_rows and _due_rows_in_bank, because the rows of a function cannot be locked.
        IF s.bank IS NULL OR v_state IN ('fresh', 'young') THEN
            OPEN v_rows FOR
            SELECT q.ctid, q.size
            FROM graphprune._queued q
            WHERE (q.graph_id, q.kind, q.state) = (s.graph_id, p_kind COLLATE "C", v_state COLLATE "C")
              AND q.counted_from <= graphprune._due_until(s, v_state)
              AND graphprune._may_try(s, q.tried_at, q.setback)
            ORDER BY q.counted_from
            FOR UPDATE SKIP LOCKED;
        ELSE
            OPEN v_rows FOR
            SELECT q.ctid, q.size
            FROM graphprune._queued q
            WHERE (q.graph_id, q.kind, q.state) = (s.graph_id, p_kind COLLATE "C", v_state COLLATE "C")
              AND q.bank = s.bank
              AND q.counted_from AT TIME ZONE 'UTC' <= graphprune._due_until(s, v_state) AT TIME ZONE 'UTC'
              AND graphprune._may_try(s, q.tried_at, q.setback)
            ORDER BY q.counted_from AT TIME ZONE 'UTC'
            FOR UPDATE SKIP LOCKED;
        END IF;

        WHILE p_room > 0 LOOP
            FETCH v_rows INTO v_tid, v_size;
            EXIT WHEN NOT FOUND;
            v_tids := v_tids || v_tid;
            -- A unit that lost n postings puts n * n / 2 pairs in doubt. A batch has room for three pairs for each
            -- entity, so such a row takes the room of about n * n / 7 entities.
            p_room := p_room - CASE p_kind WHEN 'postings' THEN greatest(v_size, v_size * v_size / 7) ELSE v_size END;
        END LOOP;
        CLOSE v_rows;
    END LOOP;
    RETURN v_tids;
END
$$;

-- The oldest row of each graph, kind and state, at one index probe each however long the backlog is.
CREATE OR REPLACE FUNCTION graphprune._oldest_rows()
RETURNS TABLE (graph_id uuid, kind text, state text, counted_from timestamptz)
LANGUAGE sql STABLE
AS $$
    WITH RECURSIVE head AS (
        (SELECT q.graph_id, q.kind, q.state, q.counted_from FROM graphprune._queued q ORDER BY 1, 2, 3, 4 LIMIT 1)
        UNION ALL
        SELECT next.*
        FROM head, LATERAL (
            SELECT q.graph_id, q.kind, q.state, q.counted_from
            FROM graphprune._queued q
            WHERE (q.graph_id, q.kind, q.state) > (head.graph_id, head.kind, head.state)
            ORDER BY 1, 2, 3, 4
            LIMIT 1
        ) next
    )
    SELECT * FROM head
$$;

-- The rows that say that one entity is unused. `x BETWEEN v AND v ORDER BY x` means `x = v`, but with sorting
-- disabled only an index that starts with x can serve it.
CREATE OR REPLACE FUNCTION graphprune._rows_about(p_graph_id uuid, p_key text)
RETURNS TABLE (tid tid, reason text, queued_at timestamptz)
LANGUAGE sql STABLE
AS $$
    SELECT q.ctid, q.reason, q.queued_at
    FROM graphprune._unused_entities q
    WHERE q.key BETWEEN p_key AND p_key AND q.graph_id = p_graph_id
    ORDER BY q.key
$$;
