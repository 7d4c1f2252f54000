-- Writes records as change_named.sql does, and adds the message of each write that was made. They
-- are locked in one order everywhere, so that two batches cannot deadlock.
SELECT array_agg(made ORDER BY n), array_agg(found_version ORDER BY n), array_agg(found_value ORDER BY n),
    sum(CASE WHEN made THEN (
        SELECT count(*) FROM busway.change_waiting($9, $10[n:n], $11[n:n], $12[n:n], $13[n:n], $14[n:n], $15[n:n])
    ) END)
FROM (SELECT n FROM generate_subscripts($1, 1) AS n ORDER BY $1[n], $3[n] COLLATE "C", n) AS sorted,
    busway.change_record($1[n], $2[n], $3[n], $4[n], $5[n], $6[n], $7[n], $8)
WHERE coalesce(busway.database_id() = $16, true)
HAVING coalesce(busway.database_id() = $16, true)
