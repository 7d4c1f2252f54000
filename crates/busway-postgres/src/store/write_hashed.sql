-- Writes the records $1, which are sorted, with the versions $2 and the lives $3, unless one has
-- another version than $4 expects. The version zero is stored as NULL. The statement that this
-- begins waits for the disk only if $5.
WITH written AS (
    INSERT INTO busway.marks AS kept (key, owner, expires_at)
    SELECT key, nullif(version, '00000000-0000-0000-0000-000000000000'), statement_timestamp() + life
    FROM unnest($1, $2, $3) AS change (key, version, life)
    WHERE (
        SELECT coalesce(busway.database_id() = $6, true)
            AND CASE WHEN $5 THEN true ELSE set_config('synchronous_commit', 'off', true) = 'off' END
    )
    ON CONFLICT (key) DO UPDATE SET owner = excluded.owner, expires_at = excluded.expires_at
    WHERE kept.expires_at <= statement_timestamp() OR coalesce(
        $4[width_bucket(kept.key, $1)] = coalesce(kept.owner, '00000000-0000-0000-0000-000000000000'),
        true
    )
    RETURNING key
)
