-- Tells workers the table, and a time that no new row is due before. Whole seconds let the server
-- fold a transaction's notifications into one. It uses nothing that the sender needs a grant for.
CREATE FUNCTION busway.wake() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_notify('busway', floor(extract(epoch FROM least(min(vt), now()))) || ' ' || TG_TABLE_NAME)
    FROM added;
    RETURN NULL;
END $$;
