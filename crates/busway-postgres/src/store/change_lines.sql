-- Gives the places of the advances $2 to $5 that were made, and whether each other change was.
SELECT CASE WHEN cardinality($2) > 0 THEN busway.advance_lines($1, $2, $3, $4, $5) ELSE '{}' END,
    ARRAY(
        SELECT CASE WHEN clears THEN busway.clear_line($1, line) ELSE busway.wake_line($1, line) END
        FROM unnest($6, $7) AS change (line, clears)
    )
