-- The routines and views by which deleted rows are seen, put back, and given up.
\ir prelude.psql
SELECT plan(19);

SELECT start_over(), tags();
CREATE TABLE translation (tag_id integer PRIMARY KEY REFERENCES tag, word text);
INSERT INTO translation VALUES (2, 'deux');
SELECT graphprune.attach_table('tag', owns => '{translation.tag_id}');
DELETE FROM post_tag WHERE post = 1;
SELECT left_in('tag');
SELECT bag_eq(
    'SELECT graph, key, "row" ->> ''name'' FROM graphprune.deleted',
    $$VALUES ('public.tag', '2', 'b'), ('public.tag', '3', 'c')$$, 'deleted has a row for each saved entity');
SELECT bag_eq(
    $$SELECT table_name, coalesce("row" ->> 'name', "row" ->> 'word') FROM graphprune.saved_rows WHERE key = '2'$$,
    $$VALUES ('public.tag', 'b'), ('public.translation', 'deux')$$, 'saved_rows also has its owned rows');
SELECT is(saved, 2::bigint, 'status counts the saved entities') FROM graphprune.status;
SELECT bag_eq(
    $$SELECT key, error FROM graphprune.restore('public.tag', keys => '{2, 9}')$$,
    $$VALUES ('2', NULL), ('9', 'nothing is saved under this key')$$, 'restore answers for each key');
SELECT is(list('SELECT name FROM tag'), 'a b unused', 'it puts back those that it is given, and no others');
SELECT is(list('SELECT word FROM translation'), 'deux', 'with their owned rows');
SELECT is_empty(
    $$SELECT * FROM graphprune.restore('public.tag', since => now() + '1 hour')$$, 'since leaves older rows saved');
SELECT results_eq(
    $$SELECT key, error FROM graphprune.restore('public.tag', since => now() - interval '1 hour')$$,
    $$VALUES ('3', NULL)$$,
    'and puts back newer ones');
SELECT is_empty('TABLE graphprune.saved_rows', 'what is back is no longer saved');
SELECT throws_ok($$SELECT graphprune.restore('public.tag')$$, '22023', NULL, 'restore must be told which rows');

SELECT start_over();
CREATE TABLE job (id integer PRIMARY KEY);
CREATE TABLE output (name text PRIMARY KEY, job_id integer UNIQUE);
INSERT INTO job VALUES (1), (2);
INSERT INTO output VALUES ('one', 1), ('two', 2);
SELECT graphprune.attach_table('output', sources => '{job_id=job.id}');
DELETE FROM job;
SELECT left_in('output');
INSERT INTO job VALUES (1);
SELECT is(left_in('output', '8 days'), '', 'a source that exists again brings no row back by itself');
SELECT is(list('SELECT key FROM graphprune.deleted'), 'one', 'but the row that it wants stays saved past its window');
SELECT graphprune.restore('public.output', wanted => true);
SELECT is(list('SELECT name FROM output'), 'one', 'restore puts back what is wanted');
SELECT is(problems(), '', 'which leaves nothing to report');

SELECT start_over(), tags();
ALTER TABLE tag ADD path text UNIQUE;
UPDATE tag SET path = name || '.png';
SELECT graphprune.attach_table('tag', outbox => 'path');
DELETE FROM post_tag WHERE post = 1;
SELECT left_in('tag');
SELECT is_empty('TABLE graphprune.outbox', 'a file is not listed while its row can come back');
SELECT left_in('tag', '8 days');
CALL graphprune.drain();
SELECT is_empty('TABLE graphprune.deleted', 'a saved row is erased when its window ends');
SELECT bag_eq(
    'SELECT graph, key, file FROM graphprune.outbox',
    $$VALUES ('public.tag', '2', 'b.png'), ('public.tag', '3', 'c.png')$$,
    'and its file is then listed');
SELECT is(outbox, 2::bigint, 'status counts the listed files') FROM graphprune.status;
DELETE FROM graphprune.outbox WHERE file = 'b.png';
SELECT is(
    list('SELECT file FROM graphprune.outbox'), 'c.png', 'a file stays listed until the host deletes it from there');
