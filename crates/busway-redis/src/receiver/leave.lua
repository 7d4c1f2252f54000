-- Hands back some of the entries of the worker in ARGV[1], and returns how many.
local worker, most, count = ARGV[1], 512, 0
for _, holder in ipairs(redis.call('XPENDING', queue, group)[4] or {}) do
  if count < most and holder[1]:sub(1, #worker) == worker then
    for _, entry in ipairs(redis.call('XPENDING', queue, group, '-', '+', most - count, holder[1])) do
      hand_back(entry[1], entry[4])
      count = count + 1
    end
  end
end

delete_empty_consumers()
if count > 0 then wake_workers_in(0) end
return count
