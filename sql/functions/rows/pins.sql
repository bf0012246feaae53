-- Pins: how a writer holds an entity without locking its row.
--
-- A row lock that is taken earlier than the host's own foreign key would take it can deadlock transactions that
-- work without graphprune, such as two that use a tag and then SELECT it FOR UPDATE. A pin is a shared advisory lock
-- on a digest of the entity's name. Only a collector ever asks for it alone, and it never waits for it.
--
--   a collector   announces its deletes, locks the entity's row, and then tests the pin
--   a writer      takes the pin, tests for an announcement, and then looks for the entity
--
-- If the writer found no announcement, every later collector will find the pin. If it found one, that collector may
-- be past the pin already, so the writer waits for the entity's row before it looks.

-- The pin of the entity that has these values in these columns. p_graph_sql is the graph's id.
CREATE OR REPLACE FUNCTION graphprune._pin_sql(p_graph_sql text, p_columns name[], p_parts_sql text)
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT format('graphprune._digest(concat(%s, %L, %s))', p_graph_sql, p_columns, p_parts_sql)
$$;

-- The same pin, from the one text that those values are queued as.
CREATE OR REPLACE FUNCTION graphprune._pin_of(p_graph_id uuid, p_columns name[], p_value text)
RETURNS bigint
LANGUAGE sql STABLE
AS $$
    SELECT graphprune._digest(
        concat(p_graph_id, p_columns, array_to_string(graphprune._split_value(p_value, cardinality(p_columns)), '')))
$$;

-- A handle's columns, or NULL if a digest cannot tell which of their values are equal, so that no pin can hold them.
CREATE OR REPLACE FUNCTION graphprune._pinned_by(h graphprune._handle)
RETURNS name[]
LANGUAGE sql IMMUTABLE
AS $$
    SELECT CASE WHEN h.compared_by <> 'type' THEN h.columns END
$$;

CREATE OR REPLACE FUNCTION graphprune._announcement_lock(p_graph_id uuid)
RETURNS bigint
LANGUAGE sql IMMUTABLE
AS $$
    SELECT uuid_hash_extended(p_graph_id, 1)
$$;

CREATE OR REPLACE FUNCTION graphprune._announce_deletes(p_graph_id uuid)
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(graphprune._announcement_lock(p_graph_id));
    -- A batch may run in a writer's own transaction, whose pins do not keep it from deleting. That writer must then
    -- look for its entities again.
    IF current_setting('graphprune.pins', true) <> '' THEN
        PERFORM set_config('graphprune.pins', '', true);
    END IF;
END
$$;

-- Whether another transaction has this advisory lock. It is released at once, so that nobody waits for the asker.
CREATE OR REPLACE FUNCTION graphprune._is_taken(p_lock bigint)
RETURNS boolean
LANGUAGE sql
AS $$
    SELECT CASE WHEN pg_try_advisory_lock(p_lock) THEN NOT pg_advisory_unlock(p_lock) ELSE true END
$$;

CREATE OR REPLACE FUNCTION graphprune._is_any_pinned(p_pins bigint[])
RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
    v_pin bigint;
BEGIN
    FOREACH v_pin IN ARRAY p_pins LOOP
        IF graphprune._is_taken(v_pin) THEN
            RETURN true;
        END IF;
    END LOOP;
    RETURN false;
END
$$;

-- The setting graphprune.pins has one such entry for each value that the transaction has pinned. Like the pins, it is
-- undone by a rollback to a savepoint. Listing the pins would not do: 'A' and 'a' share one, and each of those
-- entities must be waited for and looked for.
CREATE OR REPLACE FUNCTION graphprune._pin_entry(p_graph_id text, p_columns text, p_value text)
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT lpad(to_hex(hashtextextended(p_graph_id || p_columns || p_value COLLATE "C", 0)), 17)
$$;

-- Whether that setting has 32 entries. By default, the server's lock table has room for 64 locks for each connection.
CREATE OR REPLACE FUNCTION graphprune._has_most_pins(p_entries text)
RETURNS boolean
LANGUAGE sql IMMUTABLE
AS $$
    SELECT octet_length(p_entries) >= 32 * octet_length(graphprune._pin_entry('', '', ''))
$$;
