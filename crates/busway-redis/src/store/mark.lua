#!lua flags=allow-oom
-- Changes one mark, or returns the mark that is in the way.
local key, owner, action, lifetime = KEYS[1], ARGV[1], ARGV[2], ARGV[3]
local mark = redis.call('GET', key)

if action == 'complete' then
  redis.call('SET', key, 'done', 'PX', lifetime)
elseif mark and mark ~= owner then
  return mark
elseif action == 'claim' then
  redis.call('SET', key, owner, 'PX', lifetime)
else
  redis.call('DEL', key)
end
