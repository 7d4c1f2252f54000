-- Returns up to ARGV[1] of a waiting list's messages, and about a megabyte. For each it gives its
-- place, which is `queue`, `dead` or its due time; its id or name; its payload; and a digest.
local room, bytes_left, found = tonumber(ARGV[1]), 1048576, {}

local function has_room()
  return #found < room and bytes_left > 0
end

local function add(place, name, payload)
  table.insert(found, { place, name, payload, redis.sha1hex(payload) })
  bytes_left = bytes_left - #payload
end

local function add_entries(stream, place, after)
  while has_room() do
    local entry = redis.call('XRANGE', stream, '(' .. after, '+', 'COUNT', 1)[1]
    if not entry then return end
    add(place, entry[1], cmsgpack.pack(entry[2]))
    after = entry[1]
  end
end

-- Of the entries that a relay has read, only the pending ones are unfinished.
local info, after = redis.call('EXISTS', queue) == 1 and group_info(), '0-0'
while info and has_room() do
  local pending = redis.call('XPENDING', queue, group, '(' .. after, '+', 1)[1]
  if not pending then break end
  after = pending[1]
  local entry = redis.call('XRANGE', queue, after, after)[1]
  if entry then add('queue', after, cmsgpack.pack(entry[2])) else redis.call('XACK', queue, group, after) end
end
add_entries(queue, 'queue', info and info['last-delivered-id'] or '0-0')
if #found == 0 then redis.call('XTRIM', queue, 'MAXLEN', 0) end

local rank = 0
while has_room() do
  local name, due = unpack(redis.call('ZRANGE', delayed, rank, rank, 'WITHSCORES'))
  if not name then break end
  local payload = redis.call('HGET', payloads, name)
  if payload then
    add(due, name, payload)
    rank = rank + 1
  else
    redis.call('ZREM', delayed, name)
  end
end

add_entries(dead, 'dead', '0-0')
return found
