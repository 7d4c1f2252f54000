-- ARGV: for each message, its line's key and its payload.

-- Fails if the group is missing, since the lines may then have lost their first messages.
redis.call('XPENDING', queue, group, '-', '+', 1)

local joined = {}
for i = 1, #ARGV, 2 do
  local key, payload = ARGV[i], ARGV[i + 1]
  local line = joined[key] or find(lines, key)
  if line then
    redis.call('HSET', behind, place(line, line.to), payload)
    line.to = line.to + 1
  else
    line = empty(key)
    lead(line, payload)
  end
  joined[key] = line
end
for _, line in pairs(joined) do save(line) end
store_held()
