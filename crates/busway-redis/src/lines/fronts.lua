-- Returns the first messages of some lines: up to ARGV[1], and about a megabyte. For each line it
-- gives its key, the id of its first entry or '' if that one is delayed, and the payloads in order.
local room, fronts = tonumber(ARGV[1]), {}

local function has_room()
  return room > 0 and bytes_left > 0
end

local function add(key, id, first)
  local line, taken, payload = find(lines, key) or empty(key), {}, cmsgpack.pack(first)
  while payload do
    table.insert(taken, payload)
    room, bytes_left = room - 1, bytes_left - #payload
    payload = has_room() and redis.call('HGET', behind, place(line, line.from + #taken - 1))
  end
  table.insert(fronts, { key, id, taken })
end

local after = '0-0'
while has_room() do
  local entry = redis.call('XRANGE', queue, '(' .. after, '+', 'COUNT', 1)[1]
  if not entry then break end
  local id, fields = unpack(entry)
  if fields[1] ~= 'line' then fields = { 'line', '\0', 'body', cmsgpack.pack(fields) } end
  -- A retry that has fallen due still has its delay, which it must not wait for again.
  add(find(lines, own_key(id)) and own_key(id) or fields[2], id, { unpack(fields, 1, 4) })
  after = id
end

local waiting = redis.call('ZRANGE', delayed, 0, room, 'WITHSCORES')
for i = 1, #waiting, 2 do
  local payload = has_room() and redis.call('HGET', payloads, waiting[i])
  if payload then
    local fields = cmsgpack.unpack(payload)
    fields[5], fields[6] = 'due', waiting[i + 1]
    add(waiting[i], '', fields)
  end
end
return fronts
