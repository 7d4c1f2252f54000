-- ARGV: for each change, its action, the message's name, due time and payload, and the name of a
-- tick's schedule. Returns each change's answer as 1 or 0.
local actions = {}

function actions.add(name, due, payload)
  hold(name, due, payload)
  return redis.call('HEXISTS', payloads, name)
end

function actions.cancel(name)
  redis.call('HDEL', payloads, name)
  return redis.call('ZREM', delayed, name)
end

function actions.tick(name, due, payload, schedule)
  local latest = tonumber(redis.call('HGET', ticks, schedule))
  if latest and latest >= tonumber(due) then return 0 end
  redis.call('HSET', ticks, schedule, due)
  if not latest then return 0 end
  hold(name, due, payload)
  return 1
end

local answers = {}
for i = 1, #ARGV, 5 do
  table.insert(answers, actions[ARGV[i]](unpack(ARGV, i + 1, i + 4)))
end
store_held()
return answers
