-- ARGV: for each message that `move_read.lua` found, its place, its id or name, and its payload.
for i = 1, #ARGV, 3 do
  local place, name, payload = ARGV[i], ARGV[i + 1], ARGV[i + 2]
  if place == 'queue' then
    append(queue, payload)
  elseif place == 'dead' then
    append(dead, payload)
  elseif redis.call('HEXISTS', payloads, name) == 0 then
    -- A message that this list has under the same key is the newer, and stays.
    hold(name, place, payload)
  end
end
store_held()
