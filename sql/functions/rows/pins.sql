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

-- Takes a pin for the rest of the transaction, and says how that went:
--
--   pinned         the entity cannot be deleted from now on
--   beside a batch the same, once the writer has waited for the entity's row
--   already        this transaction had the pin, and has looked for the entity
--   too many       nothing was taken, so the writer must lock the row
--
-- The setting graphprune.pins lists the pins taken. Like them, it is undone by a rollback to a savepoint.
CREATE OR REPLACE FUNCTION graphprune._take_pin(p_graph_id uuid, p_pin bigint)
RETURNS text
LANGUAGE plpgsql
AS $$
DECLARE
    -- By default, the server's lock table has room for 64 locks for each connection.
    c_most_pins CONSTANT integer := 32;
    c_entry_length CONSTANT integer := 17;
    v_entry text := lpad(to_hex(p_pin), c_entry_length);
    v_pins text := coalesce(current_setting('graphprune.pins', true), '');
    v_ignored text;
BEGIN
    IF strpos(v_pins, v_entry) > 0 THEN
        RETURN 'already';
    ELSIF octet_length(v_pins) >= c_most_pins * c_entry_length THEN
        RETURN 'too many';
    END IF;
    -- An assignment is evaluated directly, where PERFORM would start the executor.
    v_ignored := pg_advisory_xact_lock_shared(p_pin)::text || set_config('graphprune.pins', v_pins || v_entry, true);
    RETURN CASE WHEN graphprune._is_taken(graphprune._announcement_lock(p_graph_id))
        THEN 'beside a batch' ELSE 'pinned' END;
END
$$;
