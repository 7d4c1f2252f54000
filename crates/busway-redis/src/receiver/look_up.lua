-- ARGV: a number of bytes, and then ids. Returns the range that holds each entry, which is empty if
-- that was deleted, and stops once it has that many bytes.
local bytes_left, ranges = tonumber(ARGV[1]), {}
for i = 2, #ARGV do
  if bytes_left <= 0 then break end
  local range = redis.call('XRANGE', queue, ARGV[i], ARGV[i])
  table.insert(ranges, range)
  if range[1] then bytes_left = bytes_left - weigh(range[1]) end
end
return ranges
