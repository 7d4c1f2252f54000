-- Returns the dead letters after one id and up to another, until it has so many or so many bytes.
local after, last, room, bytes_left = ARGV[1], ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4])
local page = {}
while #page < room and bytes_left > 0 do
  local entry = redis.call('XRANGE', dead, '(' .. after, last, 'COUNT', 1)[1]
  if not entry then break end
  table.insert(page, entry)
  after, bytes_left = entry[1], bytes_left - weigh(entry)
end
return page
