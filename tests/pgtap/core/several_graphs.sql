-- Graphs that share tables or names are each collected by their own rules.
\ir prelude.psql
SELECT plan(10);

SELECT start_over(), tags();
CREATE TABLE colour (id integer PRIMARY KEY, name text);
INSERT INTO colour VALUES (1, 'of a'), (2, 'of b'), (3, 'of post 1');
ALTER TABLE tag ADD colour integer UNIQUE REFERENCES colour;
ALTER TABLE post_tag ADD ink integer UNIQUE REFERENCES colour;
UPDATE tag SET colour = id WHERE id < 3;
UPDATE post_tag SET ink = 3 WHERE tag_id = 3;
SELECT is(graphprune.attach_table('tag'), 'public.tag', 'a graph is named for its table');
SELECT is(graphprune.attach_table('colour', name => 'colours'), 'colours', 'unless it is given a name');
DELETE FROM post_tag WHERE post = 1;
SELECT is(left_in('tag'), 'a unused', 'a table may use two graphs');
SELECT is(left_in('colour'), 'of a', 'what one graph deletes releases what it used in another');
INSERT INTO post_tag VALUES (3, 2);
SELECT is(left_in('tag'), 'a b unused', 'an entity that uses another graph is rescued');
SELECT is(left_in('colour'), 'of a of b', 'and so is what it uses');
SELECT graphprune.detach('colours');
DELETE FROM post_tag WHERE post = 3;
SELECT is(left_in('tag'), 'a unused', 'detaching one graph leaves the other collecting');
SELECT is(left_in('colour'), 'of a of b', 'a detached table loses nothing more');

SELECT start_over(), tags();
CREATE SCHEMA other;
BEGIN;
SET LOCAL search_path = other;
SELECT t.tags();
COMMIT;
SELECT graphprune.attach_table('tag');
SELECT graphprune.attach_table('other.tag');
DELETE FROM other.post_tag;
DELETE FROM post_tag WHERE post = 1;
SELECT is(left_in('tag'), 'a unused', 'tables of one name in two schemas are two graphs');
SELECT is(left_in('other.tag'), 'unused', 'each with its own uses');
