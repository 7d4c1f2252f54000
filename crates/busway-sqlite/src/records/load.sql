SELECT r.key, version, r.value, expires, iif(sweep > expires, hex(r.key) || '/' || written, NULL)
FROM json_each(?1) AS wanted CROSS JOIN busway_records AS r ON r.key = unhex(wanted.value)
