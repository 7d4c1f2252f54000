-- ARGV: for each change, its action, its line's key, the id of the line's first entry, and a count.
-- Returns 1 for each change that found what it acts on, and 0 for the others.
local actions = {}

function actions.advance(line, id, more)
  if find(lines, own_key(id)) or not redis.call('XPENDING', queue, group, id, id, 1)[1] then return 0 end
  save(empty(own_key(id)))
  local last = math.min(line.from + more, line.to)
  while line.from < last and bytes_left > 0 do
    local payload = redis.call('HGET', behind, place(line, line.from))
    if payload then
      local fields = cmsgpack.unpack(payload)
      -- One that has a delay waits it out as the line's first.
      if fields[6] then break end
      save(empty(own_key(redis.call('XADD', queue, '*', unpack(fields)))))
      redis.call('HDEL', behind, place(line, line.from))
      bytes_left = bytes_left - #payload
    end
    line.from = line.from + 1
  end
  advance(line)
  return 1
end

function actions.wake(line)
  if not redis.call('ZSCORE', delayed, line.key) then return 0 end
  redis.call('ZADD', delayed, 'LT', string.format('%d', now), line.key)
  wake_workers_in(0)
  return 1
end

function actions.clear(line)
  if line.from < line.to then
    for _ = 1, math.min(line.to - line.from, 1000) do
      line.to = line.to - 1
      redis.call('HDEL', behind, place(line, line.to))
    end
    save(line)
    return 1
  end
  if redis.call('ZREM', delayed, line.key) == 0 then return 0 end
  redis.call('HDEL', payloads, line.key)
  return redis.call('HDEL', lines, line.key)
end

local answers = {}
for i = 1, #ARGV, 4 do
  local line = find(lines, ARGV[i + 1])
  table.insert(answers, line and actions[ARGV[i]](line, ARGV[i + 2], tonumber(ARGV[i + 3])) or 0)
end
store_held()
return answers
