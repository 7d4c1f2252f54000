-- The last three keys hold one kind of record of one scope.
local versions, values, expiries = unpack(KEYS, #KEYS - 2)
local called_at = clock()

local function forget(name)
  redis.call('HDEL', versions, name)
  redis.call('HDEL', values, name)
  redis.call('ZREM', expiries, name)
end

local function has_expired(name)
  return (tonumber(redis.call('ZSCORE', expiries, name)) or math.huge) < called_at
end

-- Each call deletes a few records that have expired. If all of them expire, so do the keys.
local function tidy(most)
  for _, name in ipairs(redis.call('ZRANGE', expiries, '-inf', called_at - 1, 'BYSCORE', 'LIMIT', 0, most)) do
    forget(name)
  end
  local last = redis.call('ZRANGE', expiries, -1, -1, 'WITHSCORES')[2]
  local all_expire = last and redis.call('ZCARD', expiries) == redis.call('HLEN', versions)
  for _, key in ipairs({ versions, values, expiries }) do
    if all_expire then redis.call('PEXPIREAT', key, string.format('%d', last + 1)) else redis.call('PERSIST', key) end
  end
end

-- Reads a record if `version` is empty, and otherwise writes it. It returns nothing if it wrote,
-- and otherwise a list with the version and value that it found, if any.
local function change_record(name, expected, version, value, life)
  local found = not has_expired(name) and redis.call('HGET', versions, name)
  if version == '' or found and expected ~= '' and found ~= expected then
    return found and { found, redis.call('HGET', values, name) or '' } or {}
  end
  if life == '0' or life == '' or value == '' then forget(name) end
  if life ~= '0' then
    redis.call('HSET', versions, name, version)
    if value ~= '' then redis.call('HSET', values, name, value) end
    if life ~= '' then redis.call('ZADD', expiries, string.format('%d', called_at + life), name) end
  end
end
