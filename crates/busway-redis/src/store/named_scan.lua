-- ARGV: a cursor and a count. Returns the next cursor, and each record's name, version and value.
local cursor, fields = unpack(redis.call('HSCAN', versions, ARGV[1], 'COUNT', ARGV[2]))
local page = { cursor }
for i = 1, #fields, 2 do
  if not has_expired(fields[i]) then
    table.insert(page, fields[i])
    table.insert(page, fields[i + 1])
    table.insert(page, redis.call('HGET', values, fields[i]) or '')
  end
end
return page
