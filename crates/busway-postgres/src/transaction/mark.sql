-- Gives the keys that it marked, and locks the others. It also starts the list in which
-- busway.wake holds back this transaction's notifications.
WITH marked AS (
    INSERT INTO busway.marks AS mark (key, expires_at)
    SELECT unnest($1), statement_timestamp() + $2
    ON CONFLICT (key) DO UPDATE SET owner = NULL, expires_at = excluded.expires_at
    WHERE mark.expires_at <= statement_timestamp()
    RETURNING key
)
SELECT ARRAY(SELECT key FROM marked), pg_backend_pid(), pg_current_xact_id()::text,
    set_config('busway.wakes', ',', true)
