#!lua flags=allow-oom
-- Writes one record under a hash, or returns the version that is in the way. An empty argument is
-- one that was not given.
local key, expected, version, life = KEYS[1], unpack(ARGV)
local found = redis.call('GET', key)

if found and expected ~= '' and found ~= expected then
  return found
elseif life == '0' then
  redis.call('DEL', key)
elseif life == '' then
  redis.call('SET', key, version)
else
  redis.call('SET', key, version, 'PX', life)
end
