-- ARGV: a schedule's name, its rule, and its latest tick by that rule.
-- The rule is kept beside the tick, under a field that no schedule's name can be.
local schedule, rule, latest = unpack(ARGV)
local recorded = redis.call('HGET', ticks, schedule .. '\0rule')
if recorded == rule then return end

redis.call('HSET', ticks, schedule .. '\0rule', rule)
if recorded and tonumber(latest) > (tonumber(redis.call('HGET', ticks, schedule)) or -1) then
  redis.call('HSET', ticks, schedule, latest)
end
