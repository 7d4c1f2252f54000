-- A stream's entries after one id and up to another, until there are so many or so many bytes.
local function page_of(stream, after, last, room, bytes_left)
  local page = {}
  while #page < room and bytes_left > 0 do
    local entry = redis.call('XRANGE', stream, '(' .. after, last, 'COUNT', 1)[1]
    if not entry then break end
    table.insert(page, entry)
    after, bytes_left = entry[1], bytes_left - weigh(entry)
  end
  return page
end
