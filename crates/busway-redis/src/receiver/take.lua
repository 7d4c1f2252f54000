-- Takes new entries for `reader`, or allows it to read some itself. See `take.rs`.
-- Returns the wait for the next delayed message, 1 if an entry was handed back, the entries, how
-- many it allows, and 1 if more may follow.
local reader, room = ARGV[1], tonumber(ARGV[2])
local bytes_left, usual = tonumber(ARGV[3]), tonumber(ARGV[4])
local handed_back = #redis.call('XPENDING', queue, group, '-', '+', 1, released)
local next_due = promote()
if room == 0 then return { next_due, handed_back, {}, 0, 0 } end

local info, length = group_info(), redis.call('XLEN', queue)
local unread = math.min(info['lag'] or length, length - info['pending'])
local count = math.min(room, unread, math.ceil(bytes_left / usual))

-- Whether the next entries are of the usual size. MEMORY USAGE extrapolates from a stream's first
-- nodes, of 4 KiB or one entry each. The sample also covers what other workers may read first.
local function are_usual()
  local sample = count + math.ceil(2 * (length - unread + count) * math.min(usual / 4096, 1))
  local bytes = redis.pcall('MEMORY', 'USAGE', queue, 'SAMPLES', sample)
  if type(bytes) ~= 'number' then return false end
  -- The list of pending entries takes memory too, and so does each node and each entry.
  bytes = bytes - info['pending'] * 640 - bytes_left / 4
  if bytes > length * (usual * 1.25 + 32) then return false end

  -- Many tiny entries can hide a few large ones in that mean, but not in the mean of the nodes.
  local stream = redis.call('XINFO', 'STREAM', queue, 'FULL', 'COUNT', 1)
  return bytes <= as_table(stream)['radix-tree-keys'] * (math.max(usual, 4096) * 1.25 + 320)
end

if count * usual > 8192 and (count == 1 or are_usual()) then
  return { next_due, handed_back, {}, count, count < unread and 1 or 0 }
end

local entries = {}
while #entries < room and bytes_left > 0 do
  local read = redis.call('XREADGROUP', 'GROUP', group, reader, 'COUNT', 1, 'STREAMS', queue, '>')
  if not read then return { next_due, handed_back, entries, 0, 0 } end
  table.insert(entries, read[1][2][1])
  bytes_left = bytes_left - weigh(entries[#entries])
end
return { next_due, handed_back, entries, 0, 1 }
