SELECT array_agg(key), array_agg(owner)
FROM busway.marks
-- Unlike a plain comparison, this one cannot draw the plan to the index of expiries.
WHERE key = ANY ($1) AND expires_at + interval '0' > statement_timestamp()
HAVING coalesce(busway.database_id() = $2, true)
