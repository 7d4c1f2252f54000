-- Only a grouped list has the last three keys.
local queue, delayed, payloads, dead, lines, behind, stalled = unpack(KEYS)
local group, released = 'busway', 'released:lease=0'

local function clock()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

-- Errors are ignored: if the user may not publish, workers find the message by polling.
local function wake_workers_in(milliseconds)
  redis.pcall('PUBLISH', delayed, math.max(milliseconds, 0))
end

local function first_due()
  return tonumber(redis.call('ZRANGE', delayed, 0, 0, 'WITHSCORES')[2])
end
