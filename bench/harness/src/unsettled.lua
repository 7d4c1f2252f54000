-- Counts the entries of the streams in KEYS that are unread or pending.
local function unsettled(key)
  local length = redis.call('XLEN', key)
  local fields = length > 0 and redis.call('XINFO', 'GROUPS', key)[1]
  if not fields then return length end

  local group = {}
  for i = 1, #fields, 2 do group[fields[i]] = fields[i + 1] end
  local read_to = group['last-delivered-id']
  if read_to == '0-0' then return length end
  -- The group's own `lag` is unknown once an entry has been deleted.
  return group.pending + #redis.call('XRANGE', key, '(' .. read_to, '+', 'COUNT', 1000)
end

local total = 0
for _, key in ipairs(KEYS) do total = total + unsettled(key) end
return total
