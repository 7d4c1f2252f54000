DELETE FROM busway.marks mark
USING unnest($1, $2) AS claim (key, owner)
WHERE mark.key = ANY ($1) AND (mark.key, mark.owner) = (claim.key, claim.owner)
