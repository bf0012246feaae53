-- A table is collected however its names are spelled.
\ir prelude.psql
SELECT plan(60);

SELECT for_each(variant, $$
    CREATE SCHEMA {"schema"};
    CREATE TABLE {entities} ({"key"} integer PRIMARY KEY, name text);
    CREATE TABLE {uses} ({"column"} integer PRIMARY KEY {foreign_key});
    INSERT INTO {entities} VALUES (1, 'live'), (2, 'dead'), (3, 'moved');
    INSERT INTO {uses} VALUES (2), (3);
    SELECT is(
        graphprune.attach_table({'entities'}, uses => {'declaration'}), {'graph'}, 'a graph''s name has no quotes');
    DELETE FROM {uses} WHERE {"column"} = 2;
    UPDATE {uses} SET {"column"} = 1;
    SELECT is(array_agg(key ORDER BY key), '{2, 3}', 'names stay text in a full read')
    FROM graphprune.unused({'graph'});
    SELECT is(left_in({'entities'}), 'live', 'in a batch');
    INSERT INTO {uses} VALUES (2);
    SELECT is(left_in({'entities'}), 'dead live', 'in a rescue');
    SELECT is(problems(), '', 'and in the look for problems');
$$) FROM (
    SELECT
        schema, key, "column", entities, uses,
        schema || '.' || "table" AS graph,
        CASE WHEN declared THEN '' ELSE 'REFERENCES ' || entities END AS foreign_key,
        CASE WHEN declared THEN ARRAY[format('%s.%I', uses, "column")]::text END AS declaration
    FROM (VALUES
        ('select', 'table', 'order', 'user', 'from'),
        ('a.b', 'c.d', 'e:f', 'g:h.i', 'j:$.k'),
        ('it''s', 'say "no"', '%s %I %1$s', '$$ $body$ $sql$;', '\''); DROP TABLE t; --'),
        ('new', 'old', 'new', 'old_rows', 'old'),
        ('g', 'e', 'key', 'u', 'keys'),
        ('日本', E'タグ\n\x1b[31m', repeat('é', 31), repeat('x', 63), repeat('y', 63))
    ) names (schema, "table", key, use, "column"),
        format('%I.%I', schema, "table") entities,
        format('%I.%I', schema, use) uses,
        unnest('{false, true}'::boolean[]) declared
) variant \gexec
