-- Takes a step towards creating the consumer group, and returns 1 once it exists.
--
-- If the stream was deleted, its lines wait for first messages that will never finish. They move to
-- `stalled`, and are advanced a few at a time. No other script touches a list with no group.
if redis.call('EXISTS', queue) == 1 then
  if group_info() then return 1 end
elseif redis.call('EXISTS', lines) == 1 then
  redis.call('RENAMENX', lines, stalled)
end

for _, key in ipairs(redis.call('HRANDFIELD', stalled, 256)) do
  if bytes_left <= 0 then break end
  local line = find(stalled, key) or empty(key)
  if redis.call('HEXISTS', payloads, key) == 1 then save(line) else advance(line) end
  redis.call('HDEL', stalled, key)
end
store_held()

if redis.call('EXISTS', stalled) == 1 then return 0 end
redis.call('XGROUP', 'CREATE', queue, group, '0', 'MKSTREAM')
return 1
