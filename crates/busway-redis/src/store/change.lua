-- ARGV: for each change, a message's name, its due time and its payload. An empty payload cancels.
-- Returns 1 for each change that was made, and 0 for a cancel that found nothing.
local answers = {}
for i = 1, #ARGV, 3 do
  local name, due, payload = unpack(ARGV, i, i + 2)
  if payload == '' then
    redis.call('HDEL', payloads, name)
    table.insert(answers, redis.call('ZREM', delayed, name))
  else
    hold(name, due, payload)
    table.insert(answers, 1)
  end
end
store_held()
return answers
