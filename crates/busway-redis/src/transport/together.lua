-- Stores all of some messages, or none. ARGV[1] is a MessagePack array with two strings for each:
-- '' if it is due now, or else its name of 32 bytes and its due time; and its payload.
local messages = cmsgpack.unpack(ARGV[1])

-- A script that fails is not rolled back, so a key of the wrong type has to fail it first.
redis.call('XLEN', queue)
for i = 1, #messages, 2 do
  local delay = messages[i]
  if delay ~= '' then hold(delay:sub(1, 32), delay:sub(33), messages[i + 1]) end
end
store_held()

for i = 1, #messages, 2 do
  if messages[i] == '' then append(queue, messages[i + 1]) end
end
