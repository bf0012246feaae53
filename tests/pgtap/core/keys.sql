-- What may be a table's key.
\ir prelude.psql
SELECT plan(70);

SELECT for_each(variant, $$
    CREATE DOMAIN positive AS integer NOT NULL CHECK (VALUE > 0);
    CREATE TABLE tag (code {key_type} PRIMARY KEY, name text);
    CREATE TABLE post_tag (post integer, tag_code {use_type} PRIMARY KEY REFERENCES tag);
    INSERT INTO tag VALUES ({'live'}, 'live'), ({'dead'}, 'dead');
    INSERT INTO post_tag VALUES (2, {'live'}), (1, {'dead'});
    SELECT is(graphprune.attach_table('tag'), 'public.tag', 'any integer, uuid or text may be the key');
    DELETE FROM post_tag WHERE post = 1;
    SELECT is(left_in('tag'), 'live', 'its entity is collected');
    SELECT is(ARRAY(SELECT key FROM graphprune.deleted), ARRAY[{'dead'}], 'and saved under that key');
    INSERT INTO post_tag VALUES (1, {'dead'});
    SELECT is(left_in('tag'), 'dead live', 'a use rescues it');
    TRUNCATE post_tag;
    SELECT graphprune.rescan('public.tag');
    CALL graphprune.drain(no_grace => true, batch_size => 1);
    SELECT is_empty('TABLE tag', 'a rescan goes from each key to the next');
$$) FROM (VALUES
    ('smallint', 'smallint', '1', '-32768'),
    ('integer', 'bigint', '1', '11'),
    ('bigint', 'integer', '10', '0'),
    ('bigint', 'bigint', '9223372036854775806', '9223372036854775807'),
    ('uuid', 'uuid', 'ffffffff-ffff-ffff-ffff-ffffffffffff', '00000000-0000-0000-0000-000000000000'),
    ('text', 'text', 'NULL', ''),
    ('text', 'varchar(40)', 'é', E'{"a",''b''}\\ %s $$;\n--'),
    ('varchar(9)', 'text', 'a', 'a '),
    ('char(4)', 'char(4)', 'ab', 'abc'),
    ('text COLLATE "C"', 'text COLLATE "POSIX"', 'A', 'a'),
    ('positive', 'integer', '1', '2')
) variant (key_type, use_type, live, dead) \gexec

SELECT for_each(variant, $$
    CREATE TABLE thing ({columns});
    CREATE TABLE part (thing integer PRIMARY KEY);
    SELECT matches(
        refusal('SELECT graphprune.attach_table(''thing'', uses => ''{part.thing}'')'), 'key',
        'a table whose key is missing, nullable or of another type is refused');
    SELECT is_empty('TABLE graphprune.graphs', 'and no graph is left of it');
$$) FROM (VALUES ('id integer UNIQUE'), ('id integer NOT NULL'), ('id date PRIMARY KEY')) variant (columns) \gexec

SELECT start_over();
CREATE TABLE blob (hash bytea PRIMARY KEY, name text);
CREATE TABLE file (one bytea UNIQUE, many bytea[]);
SELECT graphprune.attach_table('blob', uses => '{file.one, file.many}');
INSERT INTO blob VALUES ('\x00', 'A'), ('', 'B'), ('\xff', 'C');
INSERT INTO file VALUES ('\x00', ARRAY['', '\xff']::bytea[]);
DELETE FROM file;
SELECT is(left_in('blob'), '', 'the loss of a declared use that holds bytea keys is noticed');
INSERT INTO file VALUES ('', ARRAY['\xff'::bytea]);
SELECT graphprune.rescan('public.blob');
SELECT is(left_in('blob'), 'B C', 'and such a use rescues and keeps');

SELECT start_over();
CREATE TABLE tag (tenant integer, id bigint, name text NOT NULL UNIQUE, PRIMARY KEY (tenant, id));
CREATE TABLE tagged (tenant integer, tag_id bigint UNIQUE, FOREIGN KEY (tenant, tag_id) REFERENCES tag);
INSERT INTO tag VALUES (7, 65, 'A');
INSERT INTO tagged VALUES (7, 65);
SELECT graphprune.attach_table('tag');
DELETE FROM tagged;
SELECT left_in('tag');
SELECT is(list('SELECT key FROM graphprune.deleted'), '(7,65)', 'a key of two columns is shown as a row');
SELECT is(
    (SELECT jsonb_object_agg(key, error) FROM graphprune.restore('public.tag', wrong)),
    (SELECT jsonb_object_agg(key, 'nothing is saved under this key'::text) FROM unnest(wrong) key),
    'what is no key of two columns restores nothing')
FROM (VALUES (ARRAY['65', '7,65', '(7)', '(7,65,1)', '(65,7)', '(7,)', '(x,65)', '("7,65)', '()'])) given (wrong);
CREATE TABLE said (n bigint PRIMARY KEY, word text UNIQUE);
SELECT alike(
    refusal($$SELECT graphprune.attach_table('tag', uses => '{said.n}')$$), '%TABLE.COLUMN=ENTITY\_COLUMN%',
    'one column cannot be declared to hold a key of two');
SELECT lives_ok($$SELECT graphprune.attach_table('tag', uses => '{said.word=name}')$$, 'but it can hold a name');

SELECT start_over();
CREATE TABLE tag (id bigint PRIMARY KEY, name text NOT NULL UNIQUE);
CREATE TABLE tagged (tag_id bigint PRIMARY KEY);
SELECT graphprune.attach_table('tag', uses => '{tagged.tag_id}');
ALTER TABLE tag ADD CONSTRAINT once UNIQUE (id), DROP CONSTRAINT tag_pkey, ADD PRIMARY KEY (name);
SELECT graphprune.attach_table('tag');
INSERT INTO tag VALUES (65, 'A'), (66, 'B');
INSERT INTO tagged VALUES (65), (66);
DELETE FROM tagged WHERE tag_id = 65;
SELECT left_in('tag');
SELECT left_in('tag');
SELECT is(list('SELECT key FROM graphprune.deleted'), '65', 'a graph keeps the key that it was attached with');
DELETE FROM tagged;
ALTER TABLE tag DROP CONSTRAINT once;
SELECT t.pass('2 hours');
SELECT throws_ok(
    $$SELECT graphprune.prune_batch('public.tag')$$, '55000', NULL, 'it stops if that is no longer unique');
SELECT ok(
    EXISTS (SELECT FROM graphprune.problems WHERE problem !~ '^nobody is draining')
        AND list('SELECT name FROM tag') = 'B',
    'it says so, and deletes nothing');
