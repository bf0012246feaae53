-- Finding keys inside text. The search for suspects and the use that it suggests cut a text in the same way.

-- Some texts, together with those of their words that have at least p_shortest bytes. What ends a word depends on what
-- is looked for, so the texts are cut ever finer: `see /img/a1b2c3d4.png.` has the words `/img/a1b2c3d4.png`,
-- `a1b2c3d4.png` and `a1b2c3d4`. A uuid or a digest is a word wherever it stands.
CREATE OR REPLACE FUNCTION graphprune._words_of(p_texts text[], p_shortest integer)
RETURNS text[]
LANGUAGE plpgsql IMMUTABLE
AS $$
DECLARE
    -- The first cut leaves the whole of a quoted URL, which may have spaces, commas and brackets.
    c_ever_finer CONSTANT text[] := ARRAY[E'\r\t"<>', E' ,;''`()[]{}|*', '=?&#:!@', E'/\\', '.+~$%'];
    c_uuid_or_digest CONSTANT text := '[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|[0-9a-fA-F]{32,}';
    v_text text COLLATE "C" := array_to_string(p_texts, E'\n');
    v_words text[] := '{}'::text[];
    v_url text;
    v_decoded text[];
    v_separators text;
    v_separator text;
BEGIN
    FOR v_url IN
        SELECT url[1] FROM regexp_matches(v_text, '[^[:space:]"''<>]*%[0-9a-fA-F]{2}[^[:space:]"''<>]*', 'g') url
        WHERE strpos(v_text, '%') > 0
    LOOP
        BEGIN
            v_decoded := array_append(v_decoded, (
                SELECT convert_from(string_agg(
                    coalesce(decode(piece[1], 'hex'), convert_to(piece[2], 'UTF8')), ''::bytea ORDER BY place), 'UTF8')
                FROM regexp_matches(v_url, '%([0-9a-fA-F]{2})|([^%]+|%)', 'g') WITH ORDINALITY pieces (piece, place)));
        EXCEPTION WHEN data_exception THEN
            -- Its escapes spell no text.
        END;
    END LOOP;
    v_text := array_to_string(p_texts || v_decoded, E'\n');
    FOREACH v_separators IN ARRAY c_ever_finer LOOP
        -- This is several times faster than translate() or a regular expression.
        FOREACH v_separator IN ARRAY string_to_array(v_separators, NULL) LOOP
            v_text := replace(v_text, v_separator, E'\n');
        END LOOP;
        SELECT coalesce(v_words || array_agg(rtrim(word, '.:!?/')), v_words), coalesce(string_agg(word, E'\n'), '')
        INTO v_words, v_text
        FROM string_to_table(v_text, E'\n') word
        WHERE octet_length(word) >= p_shortest;
    END LOOP;
    RETURN ARRAY(
        SELECT unnest(p_texts || v_words) COLLATE "C"
        UNION
        -- A file's key may have slashes, and stand behind a host's name. So `//cdn/a/b.png?w=1` gives `a/b.png`,
        -- `/a/b.png` and so on.
        SELECT slash || array_to_string(parts[first:], '/')
        FROM unnest(v_words) word,
            string_to_array(split_part(split_part(word, '?', 1), '#', 1), '/') parts,
            generate_series(greatest(1, cardinality(parts) - 11), cardinality(parts)) first,
            unnest(ARRAY['', '/']) slash
        WHERE strpos(word, '/') > 0 AND parts[first] <> ''
        UNION
        SELECT (regexp_matches(word, c_uuid_or_digest, 'g'))[1]
        FROM string_to_table(v_text, E'\n') word
        WHERE octet_length(word) > 32
    );
END
$$;

CREATE OR REPLACE FUNCTION graphprune.words(value anyelement)
RETURNS text[]
LANGUAGE plpgsql IMMUTABLE STRICT
SET search_path = pg_catalog, pg_temp
AS $$
-- @plpgsql_check_options: anyelementtype = text
DECLARE
    v_json jsonb := CASE WHEN graphprune._base_type(pg_typeof(value)) = 'json'::regtype
        THEN graphprune._as_jsonb(value::text::json) ELSE to_jsonb(value) END;
BEGIN
    -- A writer holds, and a delete queues, all that this gives. What is longer than any key is left out.
    RETURN ARRAY(
        SELECT word
        FROM unnest(graphprune._words_of(p_shortest => 1, p_texts => ARRAY(
            SELECT jsonb_path_query(v_json, 'strict $.** ? (@.type() == "string" || @.type() == "number")') #>> '{}'
            UNION ALL
            SELECT jsonb_object_keys(jsonb_path_query(v_json, 'strict $.** ? (@.type() == "object")'))))) word
        WHERE octet_length(word) <= 2704);
END
$$;

COMMENT ON FUNCTION graphprune.words IS
    'The texts in a text, an array or JSON, with their words and the parts of their URLs. It is meant for references.';
