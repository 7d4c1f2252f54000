-- ARGV: for each dead letter, its id and the payload of its replay.
for i = 1, #ARGV, 2 do
  -- The letter is gone if another cursor has already replayed or removed it.
  if redis.call('XRANGE', dead, ARGV[i], ARGV[i])[1] then
    append(queue, ARGV[i + 1])
    redis.call('XDEL', dead, ARGV[i])
  end
end
