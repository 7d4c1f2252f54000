-- ARGV: for each message that `move_read.lua` found, its place, its id or name, and its digest.
for i = 1, #ARGV, 3 do
  local place, name, digest = ARGV[i], ARGV[i + 1], ARGV[i + 2]
  if place == 'queue' then
    redis.call('XACK', queue, group, name)
    redis.call('XDEL', queue, name)
  elseif place == 'dead' then
    redis.call('XDEL', dead, name)
  elseif redis.sha1hex(redis.call('HGET', payloads, name) or '') == digest then
    -- Otherwise it has been replaced since, by a message that is still to be moved.
    redis.call('HDEL', payloads, name)
    redis.call('ZREM', delayed, name)
  end
end
