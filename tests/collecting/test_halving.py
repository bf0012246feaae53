"""A set that fails is halved until the item to blame is alone."""

import pytest

HALVE = """
    CREATE FUNCTION halve(bad text[], state text, patience interval) RETURNS SETOF graphprune._leftover
    LANGUAGE plpgsql AS $$
    DECLARE
        keys text[] := '{a, b, c, d, e, f, g}';
        h graphprune._halving := graphprune._start_halving(cardinality(keys), clock_timestamp() + patience);
    BEGIN
        WHILE NOT h.done LOOP
            BEGIN
                INSERT INTO worked SELECT unnest(keys[h.low:h.high]);
                IF keys[h.low:h.high] && bad THEN
                    RAISE 'no' USING ERRCODE = state;
                END IF;
                h := graphprune._after_slice(h);
            EXCEPTION WHEN OTHERS THEN
                h := graphprune._after_slice(h, SQLSTATE, SQLERRM);
            END;
        END LOOP;
        RETURN QUERY SELECT * FROM unnest(graphprune._left_by_halving(h, keys));
    END $$;
    CREATE TABLE worked (key text)
"""


@pytest.fixture
def halve(db):
    """Works on the keys a to g. Returns those that were done, and the leftovers."""
    db(HALVE)

    def halve(bad, state="P0001", patience="1 hour"):
        leftovers = db.rows("SELECT * FROM halve(%s, %s, %s)", list(bad), state, patience)
        return db("WITH done AS (DELETE FROM worked RETURNING key) SELECT ARRAY(TABLE done)"), leftovers

    return halve


def test_each_item_is_done_once_or_left_over_with_its_error(halve):
    for bad in ("", "a", "g", "cd", "aceg", "abcdefg"):
        assert halve(bad) == (
            [key for key in "abcdefg" if key not in bad],
            [(key, "failed", "no (SQLSTATE P0001)") for key in bad],
        )


def test_an_item_that_is_locked_is_busy_and_has_not_failed(halve):
    assert halve("c", state="55P03")[1] == [("c", "busy", None)]


def test_past_the_deadline_one_item_is_still_settled_and_the_rest_are_unfinished(halve):
    done, leftovers = halve("a", patience="-1 hour")
    assert done == []
    assert [row[:2] for row in leftovers] == [("a", "failed"), *((key, "unfinished") for key in "bcdefg")]
