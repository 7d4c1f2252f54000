local now, soonest = clock(), math.huge
local scores, new_members, new_payloads, count = {}, {}, {}, 0

-- `due` is in milliseconds since 1970, or from now if after a `+`.
local function hold(name, due, payload)
  if not scores[due] then
    local score = tonumber(due)
    -- The clock is rounded down, so add a millisecond to keep a delay from ending early.
    if due:sub(1, 1) == '+' then score = now + score + math.min(score, 1) end
    scores[due], soonest = string.format('%d', score), math.min(soonest, score)
  end
  new_members[count + 1], new_members[count + 2] = scores[due], name
  new_payloads[count + 1], new_payloads[count + 2] = name, payload
  count = count + 2
end

local function store_held()
  if count == 0 then return end
  local before = first_due()
  for first = 1, count, 2000 do
    local last = math.min(first + 1999, count)
    redis.call('HSET', payloads, unpack(new_payloads, first, last))
    redis.call('ZADD', delayed, unpack(new_members, first, last))
  end
  if not before or soonest < before then wake_workers_in(soonest - now) end
end
