-- Gives a row if pgmq is installed: the version of its extension, and whether the server has one.
SELECT (SELECT extversion FROM pg_catalog.pg_extension WHERE extname = 'pgmq'),
    EXISTS (SELECT FROM pg_catalog.pg_available_extensions WHERE name = 'pgmq')
FROM pg_catalog.pg_tables
WHERE schemaname = 'pgmq' AND tablename = 'meta'
