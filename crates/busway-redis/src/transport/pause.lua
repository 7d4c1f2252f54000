#!lua flags=allow-oom
-- ARGV: SADD or SREM, and a queue's name. The set of paused queues has a channel of the same name.
redis.call(ARGV[1], KEYS[1], ARGV[2])
redis.pcall('PUBLISH', KEYS[1], ARGV[2])
