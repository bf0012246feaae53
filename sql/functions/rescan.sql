-- Moves a rescan's cursor on by one page. Returns its row with the page's candidates in place of the cursor.
CREATE OR REPLACE FUNCTION graphprune._scan_page(p_cursor graphprune._queue, p_tid tid, p_size integer)
RETURNS graphprune._queue
LANGUAGE plpgsql
AS $$
DECLARE
    c_lowest CONSTANT uuid := uuid '00000000-0000-0000-0000-000000000000';
    v_page graphprune._queue := p_cursor;
BEGIN
    IF p_cursor.kind = 'scan_entities' THEN
        v_page.ids := ARRAY(
            SELECT id FROM entities WHERE id >= coalesce(p_cursor.ids[1], c_lowest) ORDER BY id LIMIT p_size + 1
        );
    ELSE
        -- In key order, neighbouring pairs share their first end, which makes them cheap to check.
        SELECT coalesce(array_agg(entity_id_1), '{}'), array_agg(entity_id_2) INTO v_page.ids, v_page.partner_ids
        FROM (
            SELECT entity_id_1, entity_id_2
            FROM entity_cooccurrences
            WHERE (entity_id_1, entity_id_2)
                >= (coalesce(p_cursor.ids[1], c_lowest), coalesce(p_cursor.partner_ids[1], c_lowest))
            ORDER BY entity_id_1, entity_id_2
            LIMIT p_size + 1
        ) page;
    END IF;

    IF cardinality(v_page.ids) > p_size THEN
        UPDATE graphprune._queue
        SET ids = v_page.ids[p_size + 1:], partner_ids = v_page.partner_ids[p_size + 1:]
        WHERE ctid = p_tid;
    ELSE
        DELETE FROM graphprune._queue WHERE ctid = p_tid;
    END IF;
    v_page.ids := v_page.ids[:p_size];
    v_page.partner_ids := v_page.partner_ids[:p_size];
    RETURN v_page;
END
$$;
