-- ARGV: for each delivery, its id and consumer. Returns 1 for each that is still held.
local kept = {}
for i = 1, #ARGV, 2 do
  local id, consumer = ARGV[i], ARGV[i + 1]
  -- XCLAIM by itself would take the entry from whoever has it now.
  local held = deliveries(id, consumer)
  table.insert(kept, held and #redis.call('XCLAIM', queue, group, consumer, 0, id, 'JUSTID') or 0)
end
return kept
