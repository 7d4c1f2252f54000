-- Gives `reader` the oldest pending entries after an id, whoever holds them. Returns the id and
-- the deliveries of each.
local reader, after, room = ARGV[1], ARGV[2], ARGV[3]
local oldest = {}
for i, entry in ipairs(redis.call('XPENDING', queue, group, '(' .. after, '+', room)) do
  if entry[2] ~= reader then redis.call('XCLAIM', queue, group, reader, 0, entry[1], 'JUSTID') end
  oldest[i] = { entry[1], entry[4] }
end
return oldest
