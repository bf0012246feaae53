-- Each graph's name by its id, in one value that a query over many rows works out once.
CREATE OR REPLACE VIEW graphprune._graph_names AS
SELECT jsonb_object_agg(g.id, (graphprune._locate(g)).name) AS names FROM graphprune._attached g;
