-- A hint may hold a command to paste into a shell. These spell such commands.
--
-- Whoever pastes one may not have read the words around it. So no command ignores a column that still exists, and no
-- index is unique, which could fail the application's writes, unless it is the attached table's key. Where only the
-- operator can know what is right, the hint says what to decide, and has no command.

-- A word as it must be typed, in quotes if it needs them.
CREATE OR REPLACE FUNCTION graphprune._shell_word(p_word text)
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT CASE
        WHEN p_word ~ E'^[\\w.][\\w.=-]*$' THEN p_word
        -- A message is printed with its white space tidied, which could change what a keep rule or a constant means.
        WHEN p_word ~ E'[\\n\\r\\t]|  ' THEN '$''' || replace(replace(replace(replace(
            regexp_replace(p_word, E'[\\\\'']', E'\\\\\\&', 'g'),
            E'\n', E'\\n'), E'\r', E'\\r'), E'\t', E'\\t'), '  ', E'\\040\\040') || ''''
        WHEN p_word ~ '''' AND p_word !~ E'["$`!\\\\]' THEN '"' || p_word || '"'
        ELSE '''' || replace(p_word, '''', E'''\\''''') || ''''
    END
$$;

-- The command that repairs a graph. With no option, `install` takes every table graph.
CREATE OR REPLACE FUNCTION graphprune._install_command(g graphprune._attached)
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT concat(
        'graphprune install', ' --schema ' || graphprune._shell_word((graphprune._hook_preset(g)).schema_to_install))
$$;

-- The start of the command that changes a table graph's declaration.
CREATE OR REPLACE FUNCTION graphprune._attach_command(g graphprune._attached)
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT 'graphprune attach ' || graphprune._shell_word(format('%I.%I', g.schema_name, g.table_name))
$$;
