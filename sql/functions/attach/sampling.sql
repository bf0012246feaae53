-- Reading a bounded sample of any table's column, at a cost that follows neither the table's size nor its values'.

-- The distinct texts that the query p_items_sql gives for the rows u on p_pages pages of a table. The pages are evenly
-- spaced from its first to its last that has a row, so that old and new rows are both seen, and two runs agree. They
-- are read from both ends inwards, because the limits on large values and on items may cut the reading short.
--
-- A table that cannot be read gives an obstacle instead, as the end of a sentence. The error's own message is
-- dropped, since it may quote a value. With row security off, a table whose policies bind this role cannot be read, and
-- no policy's code runs.
CREATE OR REPLACE FUNCTION graphprune._sample(
    p_table oid, p_column name, p_items_sql text, p_pages integer, OUT items text[], OUT obstacle text
)
LANGUAGE plpgsql STABLE
SET row_security = off
SET lock_timeout = '20 ms'
SET enable_seqscan = off
AS $$
DECLARE
    -- A value that is compressed or has more bytes than this may be far larger than its page, so few such are read.
    c_small_bytes CONSTANT integer := 2000;
    -- JSON and arrays cannot be read in part, so one that is stored in more bytes than this is passed over.
    c_whole_bytes CONSTANT integer := 64000;
    c_items_per_page CONSTANT integer := 500;
    -- Of a longer text, only the start is read. p_items_sql may use this too, as $6.
    c_longest_text CONSTANT integer := 16000;
    v_is_text boolean := (graphprune._class_of(p_table, p_column) = 'text') IS TRUE;
    c_longest_step CONSTANT integer := 2048;
    v_last_page bigint;
    v_step integer := 1;
    v_last_row tid;
BEGIN
    -- A delete leaves empty pages after the last row, and so does a bulk insert from PostgreSQL 16 on. They are passed
    -- over in ever longer steps, unless there are too many to read.
    v_last_page := pg_relation_size(p_table) / current_setting('block_size')::integer - 1;
    WHILE v_last_row IS NULL AND v_last_page >= 0 AND v_step <= c_longest_step LOOP
        EXECUTE format('SELECT max(ctid) FROM ONLY %s WHERE ctid >= $1 AND ctid < $2', p_table::regclass)
        INTO v_last_row
        USING format('(%s,0)', greatest(v_last_page + 1 - v_step, 0))::tid, format('(%s,0)', v_last_page + 1)::tid;
        v_last_page := coalesce((v_last_row::text::point)[0], v_last_page - v_step);
        v_step := v_step * 2;
    END LOOP;

    items := '{}';
    IF v_last_page >= 0 THEN
        EXECUTE format($sql$
            WITH sampled AS MATERIALIZED (
                SELECT u.*
                FROM unnest($1) page, LATERAL (
                    SELECT *, pg_column_size(%2$I) > $3 OR pg_column_compression(%2$I) IS NOT NULL AS "is large?"
                    FROM ONLY %1$s
                    WHERE ctid >= format('(%%s,0)', page)::tid AND ctid < format('(%%s,0)', page + 1)::tid
                      AND %2$I IS NOT NULL AND (%4$s OR pg_column_size(%2$I) <= $4)
                    OFFSET 0
                ) u
            )
            SELECT ARRAY(
                SELECT DISTINCT item
                FROM (
                    SELECT left(item, $6) COLLATE "C" AS item
                    FROM (
                        SELECT * FROM sampled WHERE NOT "is large?"
                        UNION ALL
                        (SELECT * FROM sampled WHERE "is large?" LIMIT $2)
                    ) u, LATERAL (%3$s) items (item)
                    LIMIT $2 * $5
                ) bounded
                WHERE item IS NOT NULL)
            $sql$, p_table::regclass, p_column, p_items_sql, v_is_text::text)
        INTO items
        USING ARRAY(
                SELECT page
                FROM (SELECT DISTINCT v_last_page * n / (p_pages - 1) FROM generate_series(0, p_pages - 1) n) p (page)
                ORDER BY least(page, v_last_page - page), page DESC),
            p_pages, c_small_bytes, c_whole_bytes, c_items_per_page, c_longest_text;
    END IF;
    -- Rolling this block back releases the table. Otherwise a migration of any table would wait for the whole attach,
    -- and the locks on thousands of tables would not fit in shared memory.
    RAISE SQLSTATE 'GP0SA';
EXCEPTION
    WHEN SQLSTATE 'GP0SA' THEN obstacle := NULL;
    WHEN lock_not_available THEN obstacle := 'they were locked';
    WHEN insufficient_privilege THEN obstacle := format('role %I may not read all their rows', current_user);
    WHEN OTHERS THEN obstacle := 'reading one of their columns failed';
END
$$;
