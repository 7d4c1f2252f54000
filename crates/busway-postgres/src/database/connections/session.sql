-- We send these settings when we connect. A pooler applies them with SET or not at all, so their
-- source is 'client' only on a direct connection.
SELECT bool_or(source <> 'client') AS is_pooled, EXISTS (
    SELECT FROM pg_catalog.pg_policies WHERE schemaname IN ('busway', 'pgmq')
) AS has_policies
FROM pg_catalog.pg_settings
WHERE name IN ('application_name', 'client_encoding', 'DateStyle', 'TimeZone')
