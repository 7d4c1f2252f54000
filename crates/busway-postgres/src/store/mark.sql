-- Claims marks, or completes those that are given no owner, and says who has each now.
INSERT INTO busway.marks AS mark (key, owner, expires_at)
SELECT key, owner, statement_timestamp() + lifetime
FROM unnest($1, $2, $3) AS change (key, owner, lifetime)
-- Only a success waits for the disk. A claim that a crash undoes has merely run out early.
WHERE (
    SELECT CASE WHEN array_position($2, NULL) IS NOT NULL THEN true
    ELSE set_config('synchronous_commit', 'off', true) = 'off' END
)
ON CONFLICT (key) DO UPDATE SET (owner, expires_at) = (
    SELECT CASE WHEN wins THEN excluded.owner ELSE mark.owner END,
        CASE WHEN wins THEN excluded.expires_at ELSE mark.expires_at END
    FROM (
        SELECT excluded.owner IS NULL
            OR excluded.owner = mark.owner
            OR mark.expires_at <= statement_timestamp() AS wins
    ) AS contest
)
RETURNING key, owner
