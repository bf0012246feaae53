-- Other rows of the queue may know better than the one that a batch claimed. A later loss starts the entity's grace
-- again or revokes a request to forget it, and such a request forbids saving it. The entity is then superseded: it goes
-- back into the queue, and the batch that claims it next merges all its rows.

-- Whether any of the candidates can be superseded.
CREATE OR REPLACE FUNCTION graphprune._can_be_superseded(g graphprune._attached, p_candidates graphprune._candidate[])
RETURNS boolean
LANGUAGE plpgsql IMMUTABLE
AS $$
DECLARE
    c graphprune._candidate;
BEGIN
    FOREACH c IN ARRAY p_candidates LOOP
        IF c.reason <> 'forgotten' OR graphprune._is_revocable(g, c.reason) THEN
            RETURN true;
        END IF;
    END LOOP;
    RETURN false;
END
$$;

-- The scope in which to look for rows that supersede these candidates. Any row since a request to forget may revoke
-- it, even one whose own grace is over.
CREATE OR REPLACE FUNCTION graphprune._scope_for_superseding(
    g graphprune._attached, s graphprune._scope, p_candidates graphprune._candidate[]
)
RETURNS graphprune._scope
LANGUAGE plpgsql IMMUTABLE
AS $$
DECLARE
    c graphprune._candidate;
BEGIN
    FOREACH c IN ARRAY p_candidates LOOP
        IF graphprune._is_revocable(g, c.reason) THEN
            s.graced_by := least(s.graced_by, c.queued_at);
        END IF;
    END LOOP;
    RETURN s;
END
$$;

-- The unscreened rows that could supersede a candidate: those with no grace, and those whose grace is still running.
CREATE OR REPLACE FUNCTION graphprune._recent_rows(s graphprune._scope, p_kind text)
RETURNS TABLE (tid tid, size integer)
LANGUAGE sql STABLE
AS $$
    (SELECT q.ctid, q.size FROM graphprune._queued q
     WHERE (q.graph_id, q.kind, q.state) = (s.graph_id, p_kind COLLATE "C", 'fresh')
     ORDER BY q.counted_from)
    UNION ALL
    (SELECT q.ctid, q.size FROM graphprune._queued q
     WHERE (q.graph_id, q.kind, q.state) = (s.graph_id, p_kind COLLATE "C", 'young') AND q.counted_from > s.graced_by
     ORDER BY q.counted_from)
$$;

-- Whether there are too many such rows to read while entities are locked. The batches that screen them come first.
-- This is asked before any table is scanned, so what writers queue during a long scan cannot hold a delete up for ever.
CREATE OR REPLACE FUNCTION graphprune._must_screen_first(g graphprune._attached, s graphprune._scope)
RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    -- So many values take a few milliseconds to look up.
    c_most_values CONSTANT integer := 2000;
BEGIN
    RETURN c_most_values <= (
        SELECT coalesce(sum(size), 0)
        FROM (
            SELECT size FROM graphprune._recent_rows(s, 'changes')
            UNION ALL
            SELECT size FROM graphprune._recent_rows(s, 'sources') WHERE EXISTS (SELECT FROM graphprune._sources(g))
            LIMIT c_most_values
        ) recent
    );
END
$$;

-- Those of the locked entities p_keys that such rows name, each with the row's reason.
CREATE OR REPLACE FUNCTION graphprune._recently_named(g graphprune._attached, s graphprune._scope, p_keys text[])
RETURNS TABLE (key text, reason text)
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_tids tid[] := ARRAY(SELECT tid FROM graphprune._recent_rows(s, 'changes'));
    r graphprune._ref;
BEGIN
    IF v_tids <> '{}' THEN
        RETURN QUERY
        SELECT e.key, named.reason COLLATE "default"
        FROM (
            SELECT q.reason, q.targets, array_agg(value) AS values
            FROM (SELECT * FROM graphprune._changed_entities WHERE ctid = ANY (v_tids) OFFSET 0) q, unnest(q.keys) value
            WHERE CASE WHEN q.targets IS NULL AND (g.key).compared_by = 'text' THEN value IN (SELECT unnest(p_keys))
                ELSE graphprune._can_read(g, q.targets) END
            GROUP BY q.reason, q.targets
        ) named, graphprune._existing(g, named.values, named.targets) e;
    END IF;

    FOR r IN SELECT * FROM graphprune._sources(g) LOOP
        RETURN QUERY
        SELECT naming, lost.reason COLLATE "default"
        FROM (
            SELECT q.reason, array_agg(value) AS values
            FROM graphprune._recent_rows(s, 'sources') recent,
                LATERAL (SELECT * FROM graphprune._lost_sources WHERE ctid = recent.tid OFFSET 0) q,
                unnest(q.keys) value
            WHERE q.mark = r.mark
            GROUP BY q.reason
        ) lost, graphprune._among_those_naming(g, r, p_keys, lost.values) naming;
    END LOOP;
END
$$;

-- Takes the superseded entities out of the locked `keys`, and makes them leftovers. p_also_forgotten are entities
-- that rows of another kind ask to forget.
CREATE OR REPLACE FUNCTION graphprune._without_the_superseded(
    g graphprune._attached, s graphprune._scope, INOUT keys text[], p_candidates graphprune._candidate[],
    p_also_forgotten text[], OUT leftovers graphprune._leftover[]
)
LANGUAGE plpgsql
AS $$
DECLARE
    v_forgotten text[];
    v_restarted text[];
    v_superseded text[];
BEGIN
    SELECT
        p_also_forgotten || array_agg(n.key) FILTER (WHERE n.reason = 'forgotten'),
        array_agg(n.key) FILTER (WHERE graphprune._restarts_grace(n.reason))
    INTO v_forgotten, v_restarted
    FROM graphprune._recently_named(g, graphprune._scope_for_superseding(g, s, p_candidates), keys) n;

    -- Screening moves rows into the table that _rows_about reads, so that is read last, and none is missed.
    -- Here and elsewhere, `(x IN (SELECT ...)) IS TRUE` keeps the subquery hashed instead of joined.
    v_superseded := ARRAY(
        SELECT c.key
        FROM unnest(p_candidates) c
        WHERE (c.key IN (SELECT unnest(keys))) IS TRUE AND CASE
            WHEN graphprune._is_revocable(g, c.reason) THEN
                c.key IN (SELECT unnest(v_restarted))
                OR EXISTS (SELECT FROM graphprune._rows_about(g.id, c.key) q WHERE graphprune._restarts_grace(q.reason))
            WHEN c.reason <> 'forgotten' THEN
                c.key IN (SELECT unnest(v_forgotten))
                OR graphprune._has_grace(c.reason) AND c.key IN (SELECT unnest(v_restarted))
                OR EXISTS (
                    SELECT FROM graphprune._rows_about(g.id, c.key) q
                    WHERE q.reason = 'forgotten'
                       OR graphprune._has_grace(c.reason) AND graphprune._restarts_grace(q.reason)
                           AND q.queued_at > s.graced_by
                )
        END
    );
    keys := graphprune._minus(keys, v_superseded);
    leftovers := graphprune._left_over(v_superseded, 'unfinished');
END
$$;
