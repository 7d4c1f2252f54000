-- We send these settings as we connect. A pooler has connected before us, and passes them on
-- with SET or not at all, so only a backend of our own has them from the client.
SELECT bool_or(source <> 'client') AS is_pooled, EXISTS (
    SELECT FROM pg_catalog.pg_policies WHERE schemaname IN ('busway', 'pgmq')
) AS has_policies
FROM pg_catalog.pg_settings
WHERE name IN ('application_name', 'client_encoding', 'DateStyle', 'TimeZone')
