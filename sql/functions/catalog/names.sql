-- What the names of tables and columns suggest. The search for suspects and `graphprune survey` share these rules.
--
-- A survey installs nothing, so it pastes their bodies into its queries. Each must therefore stay one IMMUTABLE SELECT
-- that calls no routine of ours outside this file.

-- For example, parentTagId gives parent_tag_id.
CREATE OR REPLACE FUNCTION graphprune._snake_case(p_name text)
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT lower(regexp_replace(p_name COLLATE "C", '([a-z0-9])([A-Z])', E'\\1_\\2', 'g'))
$$;

-- What the singular and the plural of a regular English noun share: category and categories both give categor.
CREATE OR REPLACE FUNCTION graphprune._root(p_word text)
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT regexp_replace(p_word COLLATE "C", '(?<=.)[eisy]+$', '')
$$;

-- Whether so many tables have a column of this name that the name alone says nothing about what it holds.
CREATE OR REPLACE FUNCTION graphprune._is_common_name(p_column name)
RETURNS boolean
LANGUAGE sql IMMUTABLE
AS $$
    SELECT lower(p_column) ~ ('^(id|uid|uuid|guid|identifier|key|code|hash|token|name|title|label|slug|email'
        || '|url|uri|path|value|text|content|description|type|kind)s?$')
$$;

-- For example, tag_ids and parent_tag_id are named like tag_id, and parentTagId is named like tagId.
CREATE OR REPLACE FUNCTION graphprune._is_named_like(p_column name, p_stem text)
RETURNS boolean
LANGUAGE sql IMMUTABLE
AS $$
    SELECT p_column::text IN (p_stem, p_stem || 's')
        OR p_column ~ ('(_' || regexp_replace(p_stem, E'\\W', E'\\\\\\&', 'g') || ')s?$')
        OR p_column ~ ('[a-z0-9]'
            || regexp_replace(upper(left(p_stem, 1)) || substr(p_stem, 2), E'\\W', E'\\\\\\&', 'g') || 's?$')
$$;

-- Whether a column of one class of types could hold values of another.
CREATE OR REPLACE FUNCTION graphprune._could_hold(p_class text, p_value_class text)
RETURNS boolean
LANGUAGE sql IMMUTABLE
AS $$
    SELECT p_class = ANY (ARRAY[p_value_class, p_value_class || '[]', 'text', 'text[]', 'json'])
$$;

-- A pattern for the columns, in snake case, that are named for a table's whole name and its key. For photos those are
-- photo_id, cover_photo_id and photo_ids. The last word of a longer name would be wrong nearly as often as right.
CREATE OR REPLACE FUNCTION graphprune._names_for(p_table text, p_key text)
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT format('(^|_)%s[eisy]*_?(id|%s)s?$',
        regexp_replace(graphprune._root(graphprune._snake_case(p_table)), '[^[:alnum:]]', '.?', 'g'),
        regexp_replace(graphprune._snake_case(p_key), '[^[:alnum:]]', '.?', 'g'))
$$;

-- The names, in snake case, of a column that says which table an id belongs to: in words or, with p_by_content_type, by
-- a foreign key to Django's content types. For target_id, one of them is target_type.
CREATE OR REPLACE FUNCTION graphprune._type_columns_for(p_id_column text, p_by_content_type boolean)
RETURNS text[]
LANGUAGE sql IMMUTABLE
AS $$
    SELECT CASE WHEN p_by_content_type
        THEN ARRAY[short || 'content_type_id', short || 'type_id', short || 'ct_id', prefix || 'type_id']
        ELSE ARRAY[prefix || 'type', prefix || 'kind', prefix || 'class', prefix || 'model', prefix || 'table'] END
    FROM substring(graphprune._snake_case(p_id_column) FROM '^(.*_)(?:id|uuid|pk|key)$') prefix,
        regexp_replace(prefix, 'object_$', '') short
$$;

-- Tag, App\Models\Tag and blog.tag all name the table tags, and ActiveStorage::Blob names active_storage_blobs.
CREATE OR REPLACE FUNCTION graphprune._type_names_table(p_type text, p_table text)
RETURNS boolean
LANGUAGE sql IMMUTABLE
AS $$
    SELECT graphprune._root(replace(lower(p_table), '_', '')) IN (
        SELECT graphprune._root(regexp_replace(lower(spelling), '[^[:alnum:]]', '', 'g'))
        FROM (VALUES (p_type), (substring(p_type FROM E'\\w+$'))) spellings (spelling))
$$;

-- The table, column and path of a use that no name betrays: a Wagtail draft holds its tags in JSON.
CREATE OR REPLACE FUNCTION graphprune._known_json_use(p_table text)
RETURNS text[]
LANGUAGE sql IMMUTABLE
AS $$
    SELECT CASE p_table WHEN 'taggit_tag' THEN ARRAY['wagtailcore_revision', 'content', '$.*[*].tag'] END
$$;
