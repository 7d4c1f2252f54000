-- Each message of a line has a higher place than those before it.
CREATE SEQUENCE busway.places;

-- The first message of each line, with the columns of a pgmq queue. `bus` names the list.
CREATE TABLE busway.heads (
    msg_id      bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    enqueued_at timestamptz NOT NULL DEFAULT now(),
    vt          timestamptz NOT NULL,
    place       bigint NOT NULL,
    read_ct     integer NOT NULL DEFAULT 0,
    bus         text COLLATE "C" NOT NULL,
    key         text COLLATE "C" NOT NULL,
    headers     text NOT NULL,
    message     bytea NOT NULL,
    UNIQUE (key, bus)
);
CREATE INDEX heads_due ON busway.heads (bus, vt);

-- The rest of each line. A message waits out its delay once it is first.
CREATE TABLE busway.behind (
    place   bigint,
    delay   interval NOT NULL DEFAULT '0',
    bus     text COLLATE "C",
    key     text COLLATE "C",
    headers text NOT NULL,
    message bytea NOT NULL,
    PRIMARY KEY (bus, key, place)
);

-- Whatever changes a list's lines holds its lock, so that no message joins a line just as that
-- ends. Somebody's transaction may stay open, so it takes no lock and leaves its messages here.
CREATE TABLE busway.arrivals (
    id      bigint GENERATED ALWAYS AS IDENTITY,
    vt      timestamptz NOT NULL DEFAULT now(),
    bus     text COLLATE "C",
    key     text COLLATE "C" NOT NULL,
    headers text NOT NULL,
    message bytea NOT NULL,
    PRIMARY KEY (bus, id)
);

CREATE TRIGGER busway_wake AFTER INSERT ON busway.heads REFERENCING NEW TABLE AS added
    EXECUTE FUNCTION busway.wake('by list');
CREATE TRIGGER busway_wake AFTER INSERT ON busway.arrivals REFERENCING NEW TABLE AS added
    WHEN (current_setting('busway.quiet', true) IS DISTINCT FROM 'on')
    EXECUTE FUNCTION busway.wake('by list');

-- The name that notifications give a list.
CREATE FUNCTION busway.list_signal(list text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT 'lines_' || hashtext(list)::text
$$;

CREATE FUNCTION busway.lock_list(list text) RETURNS void LANGUAGE sql AS $$
    SELECT pg_advisory_xact_lock(hashtext('busway.lines'), hashtext(list))
$$;

CREATE FUNCTION busway.arrive(list text, keys text[], bodies bytea[], header_sets text[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO busway.arrivals (bus, key, message, headers)
    SELECT list, * FROM unnest(keys, bodies, header_sets);
END $$;

CREATE FUNCTION busway.append(list text, keys text[], bodies bytea[], header_sets text[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM busway.lock_list(list);
    WHILE busway.admit(list) LOOP
    END LOOP;
    PERFORM busway.line_up(list, keys, bodies, header_sets);
END $$;
