CASE WHEN $2 IS NULL THEN (SELECT count(*) FROM busway.behind WHERE bus = $1) ELSE (
    -- Counting from each line's first message skips the dead rows of those already handled.
    SELECT coalesce(sum((
        SELECT count(*) FROM busway.behind
        WHERE bus = $1 AND key = substr(head.key, (SELECT length(busway.key_prefix($1)) + 1))
            AND place BETWEEN head.place AND 9223372036854775807
    )), 0)::bigint
    FROM busway.heads head
    WHERE bus = $1 AND vt BETWEEN start.reached AND 'infinity'
) END
+ (SELECT count(*) FROM busway.arrivals WHERE bus = $1)
