WITH gone AS (
    DELETE FROM {dead} q
    WHERE {ours} AND msg_id = ANY ($2)
    RETURNING {bus,} msg_id, message, {headers} AS headers
)
INSERT INTO {table} ({bus,} vt, message, headers)
SELECT {bus,} clock_timestamp(), message, headers - $3 FROM gone ORDER BY msg_id
