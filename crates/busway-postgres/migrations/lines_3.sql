-- For each of these heads that is still the first of its line, takes it and as many `more` out of
-- the line. Each becomes a line of its own, whose key starts with chr(1). It gives their places in
-- the arguments.
CREATE FUNCTION busway.advance_lines(
    list text, lines text[], ids bigint[], times timestamptz[], mores bigint[]
) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    prefix text;
    advanced record;
BEGIN
    PERFORM busway.lock_list(list);
    prefix := busway.key_prefix(list);
    WITH parted AS (
        UPDATE busway.heads SET key = prefix || chr(1) || nextval('busway.places')
        FROM unnest(lines, ids, times, mores) WITH ORDINALITY AS asked (line, id, at, more, nth)
        -- Unlike `=`, this test of the key cannot draw the plan to its index.
        WHERE msg_id = ANY (ids) AND (msg_id, enqueued_at) = (id, at)
            AND key IS NOT DISTINCT FROM prefix || line
        RETURNING nth, line, place, more
    )
    SELECT array_agg(nth) AS nths, array_agg(line) AS lines, array_agg(place) AS places,
        array_agg(more) AS mores
    INTO advanced
    FROM parted;

    WITH following AS (
        SELECT more, unnest(ARRAY(
            SELECT ctid FROM busway.behind
            WHERE bus = list AND key = line AND place > first_place
            ORDER BY place
            LIMIT more + 1
        )) AS location
        FROM unnest(advanced.lines, advanced.places, advanced.mores) AS it (line, first_place, more)
    ), promoted AS (
        DELETE FROM busway.behind WHERE ctid = ANY (ARRAY(SELECT location FROM following))
        RETURNING ctid AS location, *
    ), numbered AS (
        SELECT *, row_number() OVER (PARTITION BY key ORDER BY place) AS nth
        FROM promoted JOIN following USING (location)
        ORDER BY nth, place
    )
    INSERT INTO busway.heads (bus, key, place, vt, message, headers)
    SELECT list, prefix || CASE WHEN nth > more THEN key ELSE chr(1) || nextval('busway.places') END,
        place, clock_timestamp() + delay, message, headers
    FROM numbered;
    RETURN coalesce(advanced.nths, '{}');
END $$;

-- Makes the head of a line due now if it is delayed, and says whether it was. It gets a new id, by
-- which a worker finds it even if the announcement is lost.
CREATE FUNCTION busway.wake_line(list text, line text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    head_key text;
BEGIN
    PERFORM busway.lock_list(list);
    head_key := busway.key_prefix(list) || line;
    UPDATE busway.heads SET msg_id = DEFAULT, vt = clock_timestamp()
    WHERE key = head_key AND bus IS NOT DISTINCT FROM list AND read_ct = 0
        AND vt + interval '0' > clock_timestamp();
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    PERFORM busway.announce(busway.list_signal(list), now());
    RETURN true;
END $$;

-- Deletes some of the messages behind the head of a line, or else the head if it is delayed. It says
-- whether it deleted any.
CREATE FUNCTION busway.clear_line(list text, line text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    head_key text;
BEGIN
    PERFORM busway.lock_list(list);
    head_key := busway.key_prefix(list) || line;
    DELETE FROM busway.behind
    WHERE ctid = ANY (ARRAY(SELECT ctid FROM busway.behind WHERE bus = list AND key = line LIMIT 10000));
    IF NOT FOUND THEN
        DELETE FROM busway.heads
        WHERE key = head_key AND bus IS NOT DISTINCT FROM list AND read_ct = 0
            AND vt + interval '0' > clock_timestamp();
    END IF;
    RETURN FOUND;
END $$;
