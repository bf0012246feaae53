-- Which rows of the queue are due, and locking them for a batch. A row's state says when a batch takes it:
--
--   state   the row                                           is due
--   fresh   is to be screened, and its reason has no grace    at once
--   young   is to be screened, and its reason has a grace     a grace after counted_from
--   ready   was screened, and its reason has no grace         at once
--   grace   was screened, and its reason has a grace          a grace after counted_from
--   retry   was tried, and met a setback (see retry.sql)      at counted_from
--
-- That only wakes a collector. Whether an entity may go is for orphans/grace.sql to say.
--
-- A graph's rows of one kind and one state are a lane of its queue. A scope (s) says what one batch may take. A row
-- that was screened has a bank: a label by which a run can keep to some of a graph's work. The core's own label is ''.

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
-- A worker's turn (p_turn) always keeps to one bank. The turn that is given none takes the bank '', and screens rows
-- during their grace, which keeps the queue short.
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
    s.bank := coalesce(p_bank, CASE WHEN p_turn THEN '' END);
    s.max_entities := p_size;
    s.skips_slow := p_skip_slow;
    s.tried_before := p_no_grace_since;

    s.due_by := CASE WHEN p_no_grace_since IS NULL THEN clock_timestamp() ELSE 'infinity' END;
    s.graced_by := s.due_by - g.grace;
    s.young_by := CASE WHEN p_turn AND p_bank IS NULL THEN s.due_by ELSE s.graced_by END;
    s.is_reloading := (g.reloaded_at + g.grace > s.due_by) IS TRUE;
    s.due := graphprune._due(s);
    RETURN s;
END
$$;

-- Whether the scope lets a batch take a due row, given how that row's last try went.
CREATE OR REPLACE FUNCTION graphprune._may_try(s graphprune._scope, p_tried_at timestamptz, p_setback text)
RETURNS boolean
LANGUAGE sql IMMUTABLE
AS $$
    SELECT p_tried_at IS NULL
        OR (p_tried_at >= s.tried_before OR s.skips_slow AND p_setback IN ('slow', 'timed out')) IS NOT TRUE
$$;

-- The lanes of the queue that have due rows, in the order in which a batch takes them. A batch may change its
-- search path between two calls, and with a path of its own this is not planned anew each time.
CREATE OR REPLACE FUNCTION graphprune._due(s graphprune._scope)
RETURNS graphprune._lane[]
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v_due graphprune._lane[] := ARRAY(
        SELECT ROW(kind, state)::graphprune._lane
        FROM graphprune._oldest_rows(s.graph_id)
        WHERE counted_from <= graphprune._due_until(s, state) AND NOT s.is_reloading
        ORDER BY array_position('{fresh, retry, ready, grace, young}', state)
    );
BEGIN
    -- A lane's oldest row settles it, unless the scope leaves some rows out.
    IF v_due = '{}' OR s.bank IS NULL AND s.tried_before IS NULL AND NOT s.skips_slow THEN
        RETURN v_due;
    END IF;
    RETURN ARRAY(
        SELECT lane FROM unnest(v_due) lane
        WHERE EXISTS (SELECT FROM graphprune._due_rows(s, lane.kind, lane.state) OFFSET 0)
    );
END
$$;

-- Whether rows of this kind were due when the scope last asked: in one of p_states or, by default, in any.
CREATE OR REPLACE FUNCTION graphprune._is_due(s graphprune._scope, p_kind text, p_states text[] DEFAULT NULL)
RETURNS boolean
LANGUAGE plpgsql IMMUTABLE
AS $$
DECLARE
    v_lane graphprune._lane;
BEGIN
    FOREACH v_lane IN ARRAY s.due LOOP
        IF v_lane.kind = p_kind AND (p_states IS NULL OR v_lane.state = ANY (p_states)) THEN
            RETURN true;
        END IF;
    END LOOP;
    RETURN false;
END
$$;

-- Whether a batch looks for a lane's rows by their bank.
CREATE OR REPLACE FUNCTION graphprune._keeps_to_bank(s graphprune._scope, p_state text)
RETURNS boolean
LANGUAGE sql IMMUTABLE
AS $$
    SELECT s.bank IS NOT NULL AND p_state NOT IN ('fresh', 'young')
$$;

-- The due rows of one kind and state, oldest first. The queue has one index by time and one by bank and time. They
-- spell the time differently, so with sorting disabled the ORDER BY alone chooses between them.
CREATE OR REPLACE FUNCTION graphprune._due_rows(s graphprune._scope, p_kind text, p_state text)
RETURNS TABLE (bank text)
LANGUAGE sql STABLE
AS $$
    (SELECT q.bank
     FROM graphprune._queued q
     WHERE NOT graphprune._keeps_to_bank(s, p_state)
       AND (q.graph_id, q.kind, q.state) = (s.graph_id, p_kind COLLATE "C", p_state COLLATE "C")
       AND q.counted_from <= graphprune._due_until(s, p_state)
       AND graphprune._may_try(s, q.tried_at, q.setback)
     ORDER BY q.counted_from)
    UNION ALL
    (SELECT q.bank
     FROM graphprune._queued q
     WHERE graphprune._keeps_to_bank(s, p_state)
       AND (q.graph_id, q.kind, q.state, q.bank) = (s.graph_id, p_kind COLLATE "C", p_state COLLATE "C", s.bank)
       AND q.counted_from AT TIME ZONE 'UTC' <= graphprune._due_until(s, p_state) AT TIME ZONE 'UTC'
       AND graphprune._may_try(s, q.tried_at, q.setback)
     ORDER BY q.counted_from AT TIME ZONE 'UTC')
$$;

-- Locks due rows of one kind that no other collector holds, until their sizes fill p_room. It looks only in the
-- lanes that s.due lists.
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

        -- These repeat _due_rows, because the rows of a function cannot be locked.
        IF NOT graphprune._keeps_to_bank(s, v_state) THEN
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
            p_room := p_room - v_size;
        END LOOP;
        CLOSE v_rows;
    END LOOP;
    RETURN v_tids;
END
$$;

-- The oldest row of each lane of one graph's queue or, with NULL, of every graph's. Each costs one index probe, however
-- long the backlog is. The walk starts from a made-up row that comes before them all.
CREATE OR REPLACE FUNCTION graphprune._oldest_rows(p_graph_id uuid)
RETURNS TABLE (graph_id uuid, kind text, state text, counted_from timestamptz)
LANGUAGE sql STABLE
AS $$
    WITH RECURSIVE head (graph_id, kind, state, counted_from) AS (
        SELECT coalesce(p_graph_id, '00000000-0000-0000-0000-000000000000'), '' COLLATE "C", '' COLLATE "C",
            NULL::timestamptz
        UNION ALL
        SELECT next.*
        FROM head, LATERAL (
            SELECT q.graph_id, q.kind, q.state, q.counted_from
            FROM graphprune._queued q
            WHERE (q.graph_id, q.kind, q.state) > (head.graph_id, head.kind, head.state)
              AND q.graph_id <= coalesce(p_graph_id, 'ffffffff-ffff-ffff-ffff-ffffffffffff')
            ORDER BY 1, 2, 3, 4
            LIMIT 1
        ) next
    )
    SELECT * FROM head WHERE counted_from IS NOT NULL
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
