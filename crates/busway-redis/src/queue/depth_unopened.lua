-- Returns what `depth.lua` does, for a list that has no consumer group.
local ready = redis.call('XLEN', queue) + (behind and redis.call('HLEN', behind) or 0)
return { ready, 0, redis.call('ZCARD', delayed), redis.call('XLEN', dead), false }
