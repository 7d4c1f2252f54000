#!lua flags=allow-oom
-- ARGV: a reply, and the milliseconds for which its inbox may go unread.
redis.call('RPUSH', KEYS[1], ARGV[1])
redis.call('PEXPIRE', KEYS[1], ARGV[2])
