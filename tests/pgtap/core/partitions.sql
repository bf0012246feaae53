-- A use may be a partitioned table, whose partitions come and go.
\ir prelude.psql
SELECT plan(36);

-- Events use the tags b and c, and nothing else does. The use is declared, or else a foreign key.
CREATE FUNCTION t.events(declared boolean) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM tags();
    CREATE TABLE event (year int, tag_id int) PARTITION BY LIST (year);
    IF NOT declared THEN
        ALTER TABLE event ADD FOREIGN KEY (tag_id) REFERENCES tag;
    END IF;
    CREATE TABLE event_1 PARTITION OF event FOR VALUES IN (1);
    CREATE TABLE event_2 PARTITION OF event FOR VALUES IN (2) PARTITION BY HASH (tag_id);
    CREATE TABLE event_2_0 PARTITION OF event_2 FOR VALUES WITH (MODULUS 1, REMAINDER 0);
    CREATE INDEX ON event (tag_id);
    INSERT INTO event VALUES (1, 2), (2, 3);
    PERFORM graphprune.attach_table('tag', uses => CASE WHEN declared THEN ARRAY['event.tag_id'] END);
    DELETE FROM post_tag WHERE post = 1;
END $$;

SELECT for_each(variant, $$
    SELECT events({declared});
    SELECT is(left_in('tag'), 'a b c unused', 'a use in any partition keeps its entity');
    UPDATE event SET year = 3 - year;
    SELECT is(left_in('tag'), 'a b c unused', 'so does one that moves to another partition');
    DELETE FROM event_2_0;
    SELECT is(left_in('tag'), 'a c unused', 'a loss is noticed through a partition');
    DELETE FROM event;
    SELECT is(left_in('tag'), 'a unused', 'and through the parent');
$$) FROM (VALUES (false), (true)) variant (declared) \gexec

SELECT for_each(variant, $$
    SELECT events({declared});
    SELECT is(left_in('tag'), 'a b c unused', 'a use in any partition keeps its entity');
    CREATE TABLE event_3 (LIKE event);
    ALTER TABLE event ATTACH PARTITION event_3 FOR VALUES IN (3);
    DELETE FROM event_1;
    SELECT is(left_in('tag'), 'a c unused', 'a new partition does not stop collection');
    INSERT INTO event_3 VALUES (3, 2);
    SELECT is(left_in('tag'), 'a b c unused', 'a partition that is added later rescues');
    DELETE FROM event_3;
    SELECT is(left_in('tag'), 'a c unused', 'and is watched');
$$) FROM (VALUES (false), (true)) variant (declared) \gexec

SELECT for_each(variant, $$
    SELECT events({declared});
    SELECT is(left_in('tag'), 'a b c unused', 'a use in any partition keeps its entity');
    {loss};
    SELECT is(left_in('tag'), 'a b c unused', 'a loss that names no rows deletes nothing');
    SELECT matches(problems(), 'rescan', 'it is reported, and a rescan is advised');
    SELECT graphprune.rescan('public.tag');
    SELECT is(left_in('tag'), 'a c', 'the rescan finds what was lost');
    SELECT is(problems(), '', 'and ends the report');
$$) FROM (
    SELECT *
    FROM unnest('{false, true}'::boolean[]) declared, unnest('{DROP TABLE event_1, TRUNCATE event_1}'::text[]) loss
) variant \gexec
