-- ARGV: fields and values of another bus's ticks. The later tick stands, and this bus's own rule.
for i = 1, #ARGV, 2 do
  local field, value = ARGV[i], ARGV[i + 1]
  local own = redis.call('HGET', ticks, field)
  local is_rule = field:find('\0', 1, true)
  if not own or not is_rule and tonumber(own) < tonumber(value) then
    redis.call('HSET', ticks, field, value)
  end
end
