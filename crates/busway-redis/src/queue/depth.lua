-- Returns the counts of ready, held, delayed and dead, and the age of the oldest ready message.
local now = clock()
local summary = redis.call('XPENDING', queue, group)
local info = group_info()

-- Redis gives no lag for a while after someone else has deleted entries.
local unread = math.max(math.min(info['lag'] or math.huge, redis.call('XLEN', queue) - summary[1]), 0)

local handed_back = 0
for _, consumer in ipairs(summary[4] or {}) do
  if consumer[1] == released then handed_back = tonumber(consumer[2]) end
end

local due = redis.call('ZCOUNT', delayed, '-inf', now)
local since = due > 0 and math.min(first_due(), now) or now
local first = redis.call('XPENDING', queue, group, '-', '+', 1, released)[1]
  or redis.call('XRANGE', queue, '(' .. info['last-delivered-id'], '+', 'COUNT', 1)[1]
if first then since = math.min(since, tonumber(first[1]:match('%d+'))) end

local ready = unread + handed_back + due
return {
  ready + (behind and redis.call('HLEN', behind) or 0),
  summary[1] - handed_back,
  redis.call('ZCARD', delayed) - due,
  redis.call('XLEN', dead),
  ready > 0 and now - since,
}
