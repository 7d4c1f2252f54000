SELECT array_agg(made), array_agg(found_version), array_agg(found_value)
FROM unnest($1, $2, $3, $4, $5, $6, $7) AS change (kind, space, name, version, expected, value, life),
    busway.change_record(kind, space, name, version, expected, value, life, $8)
WHERE coalesce(busway.database_id() = $9, true)
HAVING coalesce(busway.database_id() = $9, true)
