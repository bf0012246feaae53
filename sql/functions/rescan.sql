-- Moves a rescan's cursor on by one page. Returns its row with the page's candidates in place of the cursor.
CREATE OR REPLACE FUNCTION graphprune._scan_page(s graphprune._scope, p_cursor graphprune._queue, p_tid tid)
RETURNS graphprune._queue
LANGUAGE plpgsql
AS $$
DECLARE
    c_lowest CONSTANT uuid := '00000000-0000-0000-0000-000000000000';
    v_page graphprune._queue := p_cursor;
    v_next graphprune._pair;
BEGIN
    IF p_cursor.kind = 'scan_entities' THEN
        v_page.ids := ARRAY(
            SELECT id FROM entities WHERE id >= coalesce(p_cursor.ids[1], c_lowest) ORDER BY id LIMIT s.max_pairs + 1
        );
        v_next.a := v_page.ids[s.max_pairs + 1];
    ELSE
        SELECT ids, partner_ids, next_a, next_b INTO v_page.ids, v_page.partner_ids, v_next.a, v_next.b
        FROM graphprune._scan_pairs(
            coalesce(p_cursor.ids[1], c_lowest), coalesce(p_cursor.partner_ids[1], c_lowest), 4 * s.max_pairs);
        IF cardinality(v_page.ids) > s.max_pairs THEN
            v_next := ROW(v_page.ids[s.max_pairs + 1], v_page.partner_ids[s.max_pairs + 1]);
        END IF;
    END IF;
    v_page.ids := v_page.ids[:s.max_pairs];
    v_page.partner_ids := v_page.partner_ids[:s.max_pairs];

    IF v_next.a IS NULL THEN
        DELETE FROM graphprune._queue WHERE ctid = p_tid;
    ELSE
        UPDATE graphprune._queue SET ids = ARRAY[v_next.a], partner_ids = ARRAY[v_next.b] WHERE ctid = p_tid;
    END IF;
    RETURN v_page;
END
$$;

-- Reads p_size pairs in key order, and returns, in that order, those it could not show to be alive.
-- Neighbouring pairs share their first end, so one walk over that end's units settles most of them.
CREATE OR REPLACE FUNCTION graphprune._scan_pairs(
    p_a uuid, p_b uuid, p_size integer,
    OUT ids uuid[], OUT partner_ids uuid[], OUT next_a uuid, OUT next_b uuid
)
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    WITH page AS MATERIALIZED (
        SELECT entity_id_1 AS a, entity_id_2 AS b
        FROM entity_cooccurrences
        WHERE (entity_id_1, entity_id_2) >= (p_a, p_b)
        ORDER BY entity_id_1, entity_id_2
        LIMIT p_size + 1
    ), doubtful AS (
        SELECT first.a, partner.b
        FROM (SELECT a, array_agg(b) AS partners FROM (TABLE page LIMIT p_size) p GROUP BY a) first,
            LATERAL (
                SELECT unnest(first.partners)
                EXCEPT
                -- Bounded by the number of pairs, or a hub or a wide unit would cost more than it saves.
                (SELECT neighbour.entity_id
                 FROM (SELECT unit_id FROM graphprune._postings_of(first.a) LIMIT 4 * cardinality(partners)) own,
                    graphprune._entities_of(own.unit_id) neighbour
                 LIMIT 32 * cardinality(partners))
            ) partner (b)
    )
    SELECT
        coalesce(array_agg(a ORDER BY a, b), '{}'),
        array_agg(b ORDER BY a, b),
        (SELECT a FROM page OFFSET p_size),
        (SELECT b FROM page OFFSET p_size)
    INTO ids, partner_ids, next_a, next_b
    FROM doubtful;
END
$$;
