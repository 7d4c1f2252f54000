-- ARGV: for each delivery, its id, its consumer, its line's key, a count of successors and their
-- payloads. Returns 1 for each that has to wait for another call, and 0 for the others.
local put_off, finished, at = {}, {}, 1
while at <= #ARGV do
  local id, consumer, key, last = ARGV[at], ARGV[at + 1], ARGV[at + 2], at + 3 + ARGV[at + 3]
  table.insert(put_off, bytes_left > 0 and 0 or 1)
  if bytes_left > 0 and deliveries(id, consumer) then
    local line = find(lines, own_key(id)) or find(lines, key) or empty(key)
    for i = last, at + 4, -1 do
      line.from = line.from - 1
      redis.call('HSET', behind, place(line, line.from), ARGV[i])
    end
    advance(line)
    redis.call('XACK', queue, group, id)
    table.insert(finished, id)
  end
  at = last + 1
end
store_held()

if #finished > 0 then redis.call('XDEL', queue, unpack(finished)) end
return put_off
