-- Returns how many messages a waiting list or a list of lines holds. Its group may be missing.
local count = redis.call('XLEN', queue)
local info = count > 0 and group_info()
-- A waiting list's stream also keeps finished entries, until they can be trimmed.
if info and not lines then
  count = math.min(info['pending'] + (info['lag'] or count), count)
end
return count
  + redis.call('ZCARD', delayed)
  + redis.call('XLEN', dead)
  + (behind and redis.call('HLEN', behind) or 0)
