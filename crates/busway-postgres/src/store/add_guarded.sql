-- Writes a record as change_named.sql does, and adds a message only if that write was made.
SELECT ARRAY[made], ARRAY[found_version], ARRAY[found_value],
    CASE WHEN made THEN (SELECT count(*) FROM busway.change_waiting($9, $10, $11, $12, $13, $14, $15)) END
FROM busway.change_record($1[1], $2[1], $3[1], $4[1], $5[1], $6[1], $7[1], $8)
WHERE coalesce(busway.database_id() = $16, true)
