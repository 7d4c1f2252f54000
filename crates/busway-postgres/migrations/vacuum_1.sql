-- A queue's rows die about as fast as they are written. By default autovacuum waits until a fifth
-- of a table is dead, and then works at a pace that a busy queue outruns.
--
-- This sets what an operator has not, on a table that the caller owns. It blocks no reader or
-- writer, and leaves a table that it cannot lock for the next time.
CREATE FUNCTION busway.tune_vacuum(target regclass) RETURNS void LANGUAGE plpgsql
SET lock_timeout = '2s' AS $$
DECLARE
    unset text;
BEGIN
    SELECT string_agg(name || ' = ' || value, ', ') INTO unset
    FROM pg_catalog.pg_class, (VALUES
        ('autovacuum_vacuum_threshold', '1000'),
        ('autovacuum_vacuum_scale_factor', '0.02'),
        ('autovacuum_vacuum_cost_delay', '1'),
        ('autovacuum_vacuum_cost_limit', '2000')
    ) AS wanted (name, value)
    WHERE oid = target AND relkind = 'r' AND pg_has_role(relowner, 'USAGE')
        AND name NOT IN (SELECT option_name FROM pg_options_to_table(reloptions));
    IF unset IS NOT NULL THEN
        EXECUTE format('ALTER TABLE %s SET (%s)', target, unset);
    END IF;
EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
    NULL;
END $$;
