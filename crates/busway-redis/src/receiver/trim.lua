-- Removes the entries below the oldest that is pending or unread, and returns that bound.
local floor = redis.call('XPENDING', queue, group)[2]
if not floor then
  floor = group_info()['last-delivered-id']
  local time, sequence = floor:match('(%d+)-(%d+)')
  -- Lua would round a longer number, perhaps past an unread entry.
  if #sequence < 14 then floor = time .. '-' .. (sequence + 1) end
end
redis.call('XTRIM', queue, 'MINID', floor)
return floor
