-- Tells workers the table, and a time that no new row is due before. Whole seconds let the server
-- fold a transaction's notifications into one. It uses nothing that the sender needs a grant for.
--
-- A handler's transaction only lists them in `busway.wakes`, and Busway sends them after it commits.
CREATE FUNCTION busway.wake() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    listed text := current_setting('busway.wakes', true);
    name text := TG_TABLE_NAME;
    payload text;
BEGIN
    IF TG_ARGV[0] = 'by list' THEN
        name := (SELECT busway.list_signal(bus) FROM added LIMIT 1);
    END IF;
    SELECT floor(extract(epoch FROM least(min(vt), now()))) || ' ' || name
    INTO payload
    FROM added
    HAVING count(*) > 0;
    IF payload IS NULL THEN
        RETURN NULL;
    ELSIF coalesce(listed, '') = '' THEN
        PERFORM pg_notify('busway', payload);
    ELSIF strpos(listed, ',' || payload || ',') = 0 THEN
        listed := set_config('busway.wakes', listed || payload || ',', true);
    END IF;
    RETURN NULL;
END $$;

-- Tells this database from any other, also from a copy of it. A restart of the server changes it.
CREATE FUNCTION busway.database_id() RETURNS text LANGUAGE sql STABLE AS $$
    SELECT extract(epoch FROM pg_postmaster_start_time())::text || ' ' || current_database()::text
$$;
