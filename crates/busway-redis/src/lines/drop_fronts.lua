-- ARGV: for each line that `fronts.lua` gave, its key, its first entry's id, and the count taken.
for i = 1, #ARGV, 3 do
  local key, id, length = ARGV[i], ARGV[i + 1], tonumber(ARGV[i + 2])
  local removed
  if id == '' then
    redis.call('HDEL', payloads, key)
    removed = redis.call('ZREM', delayed, key)
  else
    redis.call('XACK', queue, group, id)
    removed = redis.call('XDEL', queue, id)
  end
  -- If a worker has finished the first message since, the line is no longer as it was read.
  if removed == 1 then
    local line = find(lines, key) or empty(key)
    for _ = 2, length do
      redis.call('HDEL', behind, place(line, line.from))
      line.from = line.from + 1
    end
    advance(line)
  end
end
store_held()
