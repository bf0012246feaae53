-- Every foreign key onto an attached table is a use.
\ir prelude.psql
SELECT plan(37);

SELECT for_each(variant, $$
    SELECT tags();
    CREATE SCHEMA elsewhere;
    CREATE TABLE elsewhere.pin (what integer PRIMARY KEY);
    ALTER TABLE elsewhere.pin ADD FOREIGN KEY (what) REFERENCES tag {clause};
    INSERT INTO elsewhere.pin VALUES (2);
    SELECT graphprune.attach_table('tag');
    DELETE FROM post_tag WHERE post = 1;
    SELECT is(left_in('tag'), 'a b unused', 'every foreign key keeps its entity');
    SELECT is(sum(due + waiting), 0.0, 'an entity that a foreign key keeps leaves the queue') FROM graphprune.status;
    DELETE FROM elsewhere.pin;
    SELECT is(left_in('tag'), 'a unused', 'an entity goes with the last of its uses');
$$) FROM (VALUES
    ('ON DELETE CASCADE'),
    ('ON DELETE SET NULL'),
    ('ON DELETE SET DEFAULT'),
    ('ON DELETE RESTRICT'),
    ('DEFERRABLE'),
    ('ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED'),
    ('ON DELETE CASCADE NOT VALID')
) variant (clause) \gexec

SELECT for_each(variant, $$
    SELECT tags();
    ALTER TABLE tag ADD UNIQUE (name, id);
    CREATE TABLE pin ({columns});
    INSERT INTO pin VALUES ({pin});
    SELECT graphprune.attach_table('tag');
    DELETE FROM post_tag WHERE post = 1;
    SELECT is(left_in('tag'), 'a b unused', 'a foreign key onto another unique key keeps its entity');
    DELETE FROM pin;
    SELECT is(left_in('tag'), 'a unused', 'its loss is noticed');
    INSERT INTO pin VALUES ({pin});
    SELECT is(left_in('tag'), 'a b unused', 'and writing it rescues');
$$) FROM (VALUES
    ('label text PRIMARY KEY REFERENCES tag (name) ON DELETE CASCADE', $$'b'$$),
    ('label text, n int, PRIMARY KEY (label, n), FOREIGN KEY (label, n) REFERENCES tag (name, id)', $$'b', 2$$)
) variant (columns, pin) \gexec

SELECT start_over(), tags();
CREATE TABLE synonym (one integer UNIQUE REFERENCES tag, other integer UNIQUE REFERENCES tag);
INSERT INTO synonym VALUES (2, 3);
SELECT graphprune.attach_table('tag');
DELETE FROM post_tag WHERE post = 1;
UPDATE synonym SET one = other, other = one;
SELECT is(left_in('tag'), 'a b c unused', 'two foreign keys of one table are both uses');
UPDATE synonym SET other = NULL;
SELECT is(left_in('tag'), 'a c unused', 'and one of them can be lost alone');

SELECT for_each(variant, $$
    SELECT tags();
    CREATE TABLE post (id integer PRIMARY KEY);
    INSERT INTO post SELECT generate_series(1, 20);
    ALTER TABLE post_tag ADD FOREIGN KEY (post) REFERENCES post ON DELETE CASCADE, ADD UNIQUE (post, tag_id);
    SELECT graphprune.attach_table('tag');
    {statement};
    SELECT is(left_in('tag'), 'a unused', 'any statement that takes a use away is noticed');
$$) FROM (VALUES
    ('UPDATE post_tag SET post = 10 + tag_id, tag_id = 1 WHERE post = 1'),
    ('UPDATE post_tag SET tag_id = NULL WHERE post = 1'),
    ('WITH gone AS (DELETE FROM post_tag WHERE post = 1 RETURNING *) SELECT count(*) FROM gone'),
    ('MERGE INTO post_tag USING (VALUES (1)) gone (post) ON gone.post = post_tag.post WHEN MATCHED THEN DELETE'),
    ('INSERT INTO post_tag VALUES (1, 2), (1, 3) ON CONFLICT (post, tag_id) DO UPDATE SET tag_id = NULL'),
    ('DELETE FROM post WHERE id = 1')
) variant (statement) \gexec

SELECT start_over(), tags();
ALTER TABLE post_tag ALTER CONSTRAINT post_tag_tag_id_fkey DEFERRABLE INITIALLY DEFERRED;
SELECT graphprune.attach_table('tag');
BEGIN;
INSERT INTO post_tag VALUES (2, 5);
INSERT INTO tag VALUES (5, 'e');
COMMIT;
\set ON_ERROR_STOP off
INSERT INTO post_tag VALUES (2, 6);
\set ON_ERROR_STOP on
SELECT is(
    :'SQLSTATE', '23503'::text, 'a deferred key still refuses, at the commit, a use of an entity that never came');
DELETE FROM post_tag WHERE post = 2;
SELECT is(left_in('tag'), 'a b c unused', 'a use that came before its entity is watched like any other');
