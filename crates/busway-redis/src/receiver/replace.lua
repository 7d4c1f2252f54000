-- ARGV: for each delivery, its id, its consumer and a count of successors; then for each of
-- those, `dead` or its due time, a name, and its payload. Returns the ids that it replaced.

-- A script that fails is not rolled back, so a key of the wrong type has to fail it first.
redis.call('XLEN', dead)
redis.call('ZCARD', delayed)
redis.call('HLEN', payloads)

local replaced, at = {}, 1
while at <= #ARGV do
  local id, consumer, after = ARGV[at], ARGV[at + 1], at + 3 + 3 * ARGV[at + 2]
  if deliveries(id, consumer) then
    for i = at + 3, after - 1, 3 do
      local due, name, payload = ARGV[i], ARGV[i + 1], ARGV[i + 2]
      if due == 'dead' then
        append(dead, payload)
      elseif due == '+0' then
        append(queue, payload)
      else
        hold(name, due, payload)
      end
    end
    replaced[#replaced + 1] = id
  end
  at = after
end
store_held()

if #replaced > 0 then redis.call('XACK', queue, group, unpack(replaced)) end
return replaced
