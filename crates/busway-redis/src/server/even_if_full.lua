#!lua flags=allow-oom
-- Runs the command in ARGV on one key, also when the server is at its `maxmemory`.
return redis.call(ARGV[1], KEYS[1], unpack(ARGV, 2))
