"""An online garbage collector for entity graphs in PostgreSQL."""
