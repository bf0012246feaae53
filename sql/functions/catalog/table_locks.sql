-- Locking hosts' tables for a change of triggers, without holding their writers up.

-- Takes the locks for adding triggers to p_tables, and for dropping some from p_dropping, or gives up after p_patience.
--
-- Writers queue up behind a lock request that is waiting. So each attempt is short, releases what it got if it fails,
-- and ends well before deadlock_timeout could make a writer the victim.
CREATE OR REPLACE FUNCTION graphprune._lock_tables(p_tables regclass[], p_dropping regclass[], p_patience interval)
RETURNS void
LANGUAGE plpgsql
SET lock_timeout = 0
AS $$
DECLARE
    v_deadlock_timeout interval := current_setting('deadlock_timeout')::interval;
    v_give_up_at timestamptz := clock_timestamp() + p_patience;
    v_attempt interval := interval '25 ms';
    v_members bigint := (SELECT count(DISTINCT member) FROM unnest(p_tables) t, graphprune._family(t) member);
    v_blocks_writers boolean;
    v_table regclass;
    v_until timestamptz;
BEGIN
    LOOP
        v_attempt := least(2 * v_attempt, 0.25 * v_deadlock_timeout, '250 ms');
        BEGIN
            FOREACH v_blocks_writers IN ARRAY ARRAY[false, true] LOOP
                -- The first mode blocks no writer, so it can wait long enough to make autovacuum give way.
                v_until := CASE WHEN v_blocks_writers THEN clock_timestamp() + v_attempt
                    ELSE least(clock_timestamp() + 2 * v_deadlock_timeout * v_members, v_give_up_at) END;
                FOREACH v_table IN ARRAY p_tables LOOP
                    EXECUTE format('SET LOCAL lock_timeout = %s; LOCK %s IN %s EXCLUSIVE MODE',
                        greatest(1, round(1000 * extract(epoch FROM v_until - clock_timestamp()))), v_table,
                        CASE WHEN NOT v_blocks_writers THEN 'SHARE UPDATE'
                            WHEN v_table = ANY (p_dropping) THEN 'ACCESS' ELSE 'SHARE ROW' END);
                END LOOP;
            END LOOP;
            RETURN;
        EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
            IF clock_timestamp() >= v_give_up_at THEN
                RAISE lock_not_available USING
                    MESSAGE = format('could not lock %s: a long transaction is using it', v_table),
                    HINT = 'let that transaction end (see pg_stat_activity), then try again';
            END IF;
        END;
        PERFORM pg_sleep_for(v_attempt * (2 + 2 * random()));
    END LOOP;
END
$$;

-- Our proofs all take a lock and then look again. Above READ COMMITTED the second look would see nothing new.
CREATE OR REPLACE FUNCTION graphprune._refuse_old_snapshot()
RETURNS void
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    IF graphprune._has_old_snapshot() THEN
        RAISE invalid_transaction_state USING
            MESSAGE = format('isolation level %s gives graphprune no fresh snapshot after it takes a lock',
                upper(current_setting('transaction_isolation'))),
            HINT = 'call it in a READ COMMITTED transaction';
    END IF;
END
$$;

-- Whether the transaction keeps one snapshot throughout, so that it does not see what others commit meanwhile.
CREATE OR REPLACE FUNCTION graphprune._has_old_snapshot()
RETURNS boolean
LANGUAGE sql STABLE
AS $$
    SELECT current_setting('transaction_isolation') NOT LIKE 'read %'
$$;
