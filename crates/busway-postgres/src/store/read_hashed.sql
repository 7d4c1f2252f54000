SELECT array_agg(key), array_agg(owner)
FROM busway.marks
-- Adding zero keeps the planner from choosing the index of expiries.
WHERE key = ANY ($1) AND expires_at + interval '0' > statement_timestamp()
HAVING coalesce(busway.database_id() = $2, true)
