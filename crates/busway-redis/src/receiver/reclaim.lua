-- Gives `claimant` entries whose lease has run out, up to `room` of them or `bytes_left`. Returns
-- the milliseconds until the next lease does, and each entry's id with its earlier deliveries.
local reader, own_lease, claimant, room = ARGV[1], tonumber(ARGV[2]), ARGV[3], tonumber(ARGV[4])
local bytes_left = tonumber(ARGV[5])

-- Each step skips to an entry idle for longer than all before it, so few entries reach Lua.
local function longest_idle(consumer)
  local idle, from = -1, '-'
  while true do
    local entry = redis.call('XPENDING', queue, group, 'IDLE', idle + 1, from, '+', 1, consumer)[1]
    if not entry then return idle >= 0 and idle end
    idle, from = entry[3], '(' .. entry[1]
  end
end

-- A lease that starts after this look cannot end sooner than ours would.
local soonest, claimed = own_lease, {}
for _, holder in ipairs(redis.call('XPENDING', queue, group)[4] or {}) do
  local consumer = holder[1]
  local lease = tonumber(consumer:match(':lease=(%d+)$')) or own_lease
  local idle = longest_idle(consumer)
  if idle and idle >= lease and room > 0 then
    for _, entry in ipairs(redis.call('XPENDING', queue, group, 'IDLE', lease, '-', '+', room, consumer)) do
      redis.call('XCLAIM', queue, group, claimant, 0, entry[1], 'JUSTID')
      table.insert(claimed, entry[1])
      table.insert(claimed, entry[4])
      local stored = redis.call('XRANGE', queue, entry[1], entry[1])[1]
      bytes_left = bytes_left - (stored and weigh(stored) or 0)
      room = bytes_left > 0 and room - 1 or 0
      if room == 0 then break end
    end
    idle = longest_idle(consumer)
  end
  if idle then soonest = math.min(soonest, math.max(lease - idle, 0)) end
end

delete_empty_consumers(reader)
return { soonest, claimed }
