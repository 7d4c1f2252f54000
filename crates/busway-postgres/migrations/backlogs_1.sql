-- Each value of `bus` in a table, found by one step through its index for each.
CREATE FUNCTION busway.lists_in(rows_of regclass) RETURNS SETOF text
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
BEGIN
    RETURN QUERY EXECUTE format($lists$
        WITH RECURSIVE seen (name) AS (
            SELECT min(bus) FROM %1$s
            UNION ALL
            SELECT (SELECT min(bus) FROM %1$s WHERE bus > name) FROM seen WHERE name IS NOT NULL
        )
        SELECT name FROM seen WHERE name IS NOT NULL
    $lists$, rows_of);
END $$;

-- Moves up to `most` messages from the front of a line to the line of that key in another list, and
-- says how many. Places are drawn from one sequence, so the two lines merge in the order in which
-- their messages came. The caller has both lists' locks.
CREATE FUNCTION busway.move_line(source text, target text, line text, most bigint)
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    source_key text := busway.key_prefix(source) || line;
    target_key text := busway.key_prefix(target) || line;
    head busway.heads;
    rival busway.heads;
    loser busway.heads;
    followers bigint;
BEGIN
    -- Unlike `=`, this test of the bus cannot draw the plan to the index of due times.
    DELETE FROM busway.heads WHERE key = source_key AND bus IS NOT DISTINCT FROM source
    RETURNING * INTO head;
    UPDATE busway.behind SET bus = target
    WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM busway.behind
        WHERE bus = source AND key = line AND place > head.place
        ORDER BY place
        LIMIT most - 1
    ));
    GET DIAGNOSTICS followers = ROW_COUNT;
    WITH promoted AS (
        DELETE FROM busway.behind
        WHERE ctid = (
            SELECT ctid FROM busway.behind
            WHERE bus = source AND key = line AND place > head.place
            ORDER BY place
            LIMIT 1
        )
        RETURNING *
    )
    INSERT INTO busway.heads (bus, key, place, vt, message, headers)
    SELECT bus, source_key, place, now() + delay, message, headers FROM promoted;

    SELECT * INTO rival FROM busway.heads
    WHERE key = target_key AND bus IS NOT DISTINCT FROM target
    FOR UPDATE;
    IF rival.place < head.place OR rival.read_ct > 0 THEN
        -- A message that a worker has begun stays first, however new it is.
        UPDATE busway.heads SET place = least(place, head.place - 1) WHERE msg_id = rival.msg_id;
        loser := head;
    ELSE
        DELETE FROM busway.heads WHERE msg_id = rival.msg_id;
        INSERT INTO busway.heads (bus, key, place, enqueued_at, vt, read_ct, message, headers)
        VALUES (
            target, target_key, head.place, head.enqueued_at, head.vt, head.read_ct,
            head.message, head.headers
        );
        loser := rival;
    END IF;
    INSERT INTO busway.behind (bus, key, place, delay, message, headers)
    SELECT target, line, loser.place, greatest(loser.vt, now()) - now(), loser.message, loser.headers
    WHERE loser.place IS NOT NULL;
    RETURN 1 + followers;
END $$;

-- Moves up to `most` messages from one list's lines to another's, and says how many.
CREATE FUNCTION busway.move_lines(source text, target text, most bigint)
RETURNS bigint LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    line text;
    moved bigint := 0;
BEGIN
    PERFORM busway.lock_list(least(source, target));
    PERFORM busway.lock_list(greatest(source, target));
    PERFORM busway.admit(source);
    FOR line IN
        SELECT substr(key, length(busway.key_prefix(source)) + 1) FROM busway.heads
        WHERE bus = source
        ORDER BY vt
        LIMIT most
    LOOP
        moved := moved + busway.move_line(source, target, line, most - moved);
        EXIT WHEN moved >= most;
    END LOOP;
    RETURN moved;
END $$;

-- Moves up to `most` waiting or parked messages from one list to another, and says how many.
CREATE FUNCTION busway.move_waiting(source text, target text, most bigint)
RETURNS bigint LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    moved bigint;
BEGIN
    -- A message whose key the target has is dropped, since the target's is the newer.
    WITH taken AS (
        DELETE FROM busway.waiting
        WHERE msg_id = ANY (ARRAY(
            SELECT msg_id FROM busway.waiting WHERE bus = source ORDER BY vt LIMIT most FOR UPDATE
        ))
        RETURNING *
    ), added AS (
        INSERT INTO busway.waiting (bus, key, enqueued_at, vt, read_ct, message, headers)
        SELECT target, key, enqueued_at, vt, read_ct, message, headers FROM taken ORDER BY vt, msg_id
        ON CONFLICT (key, bus) WHERE key IS NOT NULL DO NOTHING
    )
    SELECT count(*) INTO moved FROM taken;

    IF moved = 0 THEN
        UPDATE busway.parked SET bus = target
        WHERE ctid = ANY (ARRAY(SELECT ctid FROM busway.parked WHERE bus = source LIMIT most));
        GET DIAGNOSTICS moved = ROW_COUNT;
    END IF;
    RETURN moved;
END $$;
