-- Returns the due time and the payload of up to ARGV[2] messages that wait in the line ARGV[1].
local line, room, found = find(lines, ARGV[1]), tonumber(ARGV[2]), {}
if not line then return found end

local first = redis.call('HGET', payloads, line.key)
if first then found[1] = { tonumber(redis.call('ZSCORE', delayed, line.key)) or now, first } end
for number = line.from, line.to - 1 do
  if #found >= room or bytes_left <= 0 then break end
  local payload = redis.call('HGET', behind, place(line, number))
  if payload then
    table.insert(found, { now, payload })
    bytes_left = bytes_left - #payload
  end
end
return found
