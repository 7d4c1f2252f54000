SELECT line, 1 + (
    SELECT count(*) FROM busway.behind WHERE bus = $1 AND key = line AND place > head.place
) AS messages
FROM (
    SELECT substr(key, (SELECT length(busway.key_prefix($1)) + 1)) AS line, place
    FROM busway.heads
    WHERE bus = $1
) AS head
WHERE strpos(line, $2) > 0 AND NOT starts_with(line, chr(1))
ORDER BY messages DESC, line
LIMIT $3
