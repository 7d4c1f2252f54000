-- Moves some due messages into the stream. Returns the milliseconds until the next is due.
local function promote()
  local due = first_due()
  if not due then return false end
  local now = clock()
  if due <= now then
    local names = redis.call('ZRANGE', delayed, '-inf', now, 'BYSCORE', 'LIMIT', 0, 512)
    local moved, bytes = 0, 0
    while moved < #names and bytes < 1048576 do
      moved = moved + 1
      local payload = redis.call('HGET', payloads, names[moved])
      if payload then
        append(queue, payload)
        bytes = bytes + #payload
      end
    end
    redis.call('ZREMRANGEBYRANK', delayed, 0, moved - 1)
    redis.call('HDEL', payloads, unpack(names, 1, moved))
    due = first_due()
  end
  return due and math.min(math.max(due - now, 0), 2 ^ 40) or false
end

