-- ARGV: for each delivery, its id and consumer.
for i = 1, #ARGV, 2 do
  local count = deliveries(ARGV[i], ARGV[i + 1])
  if count then hand_back(ARGV[i], count) end
end
wake_workers_in(0)
