SELECT to_regclass('pgmq.meta') IS NOT NULL, EXISTS (
    SELECT FROM pg_catalog.pg_attribute
    WHERE attrelid = to_regclass('pgmq.message_record') AND attname = 'headers'
)
