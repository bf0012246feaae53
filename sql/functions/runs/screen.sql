-- Screening: the first look at rows that triggers and rescans queued without a bank. What is plainly in use leaves
-- the queue, and the rest is queued again with its bank. Nothing of the host's is deleted or locked here.

-- Screens a slice of each kind of row that is due.
CREATE OR REPLACE FUNCTION graphprune._screen(g graphprune._attached, s graphprune._scope)
RETURNS graphprune._outcome
LANGUAGE plpgsql
AS $$
DECLARE
    o graphprune._outcome := graphprune._nothing_done();
    v_in_use bigint;
    -- A call is made apart from `o.claimed OR ...`, where it would be skipped once o.claimed is true.
    v_any boolean;
BEGIN
    IF graphprune._is_due(s, 'rescan') THEN
        v_in_use := graphprune._rescan_page(g, s);
        o.claimed := v_in_use IS NOT NULL;
        o.entities_examined := coalesce(v_in_use, 0);
    END IF;
    IF graphprune._is_due(s, 'pairs', '{young}') THEN
        v_any := graphprune._screen_new_pairs(g, s);
        o.claimed := o.claimed OR v_any;
    END IF;

    -- An unscreened row may restart an entity's grace, or forbid saving it. A delete must read all such rows, and
    -- is put off if they are many. So once entities are due, these rows are screened even if they are not due.
    IF graphprune._is_due(s, 'entity') THEN
        s.young_by := s.due_by;
        s.due := ARRAY(
            SELECT ROW(kind, state)::graphprune._queue_part
            FROM (
                SELECT kind, state FROM unnest(s.due)
                UNION
                VALUES ('changes', 'fresh'), ('changes', 'young'), ('postings', 'fresh')
                UNION
                SELECT 'sources', early FROM graphprune._sources(g), unnest('{fresh, young}'::text[]) early
            ) parts
        );
    END IF;
    IF graphprune._is_due(s, 'sources') THEN
        v_in_use := graphprune._screen_lost_sources(g, s);
        o.claimed := o.claimed OR v_in_use IS NOT NULL;
        o.entities_examined := o.entities_examined + coalesce(v_in_use, 0);
    END IF;
    IF graphprune._is_due(s, 'changes') THEN
        v_in_use := graphprune._screen_changes(g, s);
        o.claimed := o.claimed OR v_in_use IS NOT NULL;
        o.entities_examined := o.entities_examined + coalesce(v_in_use, 0);
    END IF;
    -- A batch that collects in all banks takes lost postings as they are, and needs no bank on them.
    IF g.has_pairs AND graphprune._is_due(s, 'postings', '{fresh}')
        AND (s.bank IS NOT NULL OR NOT s.collects)
    THEN
        v_any := graphprune._label_postings(s);
        o.claimed := o.claimed OR v_any;
    END IF;
    RETURN o;
END
$$;

-- Moves a rescan on by one page. Returns how many entities it found in use, or NULL if no rescan could be taken.
CREATE OR REPLACE FUNCTION graphprune._rescan_page(g graphprune._attached, s graphprune._scope)
RETURNS bigint
LANGUAGE plpgsql
AS $$
DECLARE
    v_tid tid := (graphprune._lock_due(s, 'rescan', 1))[1];
    v_rescan graphprune._rescans := (SELECT q FROM graphprune._rescans q WHERE q.ctid = v_tid);
    v_size integer := 10 * s.max_entities;
    v_began_at timestamptz := clock_timestamp();
    v_in_use bigint := 0;
    v_keys text[];
    v_next text[];
BEGIN
    IF v_tid IS NULL THEN
        RETURN NULL;
    ELSIF NOT graphprune._is_wanted(g.collect_never_used, v_rescan.reason) THEN
        v_next := NULL;
    ELSIF v_rescan.rows_of = 'pairs' THEN
        v_next := graphprune._rescan_pairs(g, s, v_rescan);
    ELSIF v_rescan.rows_of = 'units' THEN
        v_next := graphprune._rescan_units(g, s, v_rescan);
    ELSE
        v_keys := graphprune._page_of_keys(g, v_rescan.next_key[1], v_size + 1);
        v_next := nullif(v_keys[v_size + 1:], '{}');
        IF v_rescan.reason = 'swept' THEN
            PERFORM graphprune._move_sweep_on(g, v_tid, v_began_at, v_next);
            RETURN graphprune._sweep_page(g, v_keys[:v_size]);
        END IF;
        v_in_use := graphprune._queue_the_unused(
            g, v_rescan.reason, v_keys[:v_size], array_fill(v_rescan.queued_at, ARRAY[cardinality(v_keys)]));
    END IF;

    IF v_next IS NULL THEN
        DELETE FROM graphprune._rescans WHERE ctid = v_tid;
    ELSE
        UPDATE graphprune._rescans SET next_key = v_next WHERE ctid = v_tid;
    END IF;
    RETURN v_in_use;
END
$$;
