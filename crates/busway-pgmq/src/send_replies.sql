WITH sent AS (
    INSERT INTO busway.replies (inbox, message, headers) SELECT * FROM unnest($1::uuid[], $2, $3)
)
SELECT pg_notify('busway', '0 inbox_' || inbox) FROM (SELECT DISTINCT unnest($1)) AS callers (inbox)
