-- A line is one group of a grouped list. Messages behind its first are numbered `from` to `to` - 1.
local function find(hash, key)
  local from, to = (redis.call('HGET', hash, key) or ''):match('(%S+) (%S+)')
  return from and { key = key, from = tonumber(from), to = tonumber(to) }
end

local function empty(key)
  return { key = key, from = 0, to = 0 }
end

local function save(line)
  redis.call('HSET', lines, line.key, string.format('%d %d', line.from, line.to))
end

local function place(line, number)
  return string.format('%d:', number) .. line.key
end

-- An entry of the stream that has left its line has one of its own, with this key.
local function own_key(id)
  return '\0' .. id
end

-- Makes a message the first of its line. A third field is its delay.
local function lead(line, payload)
  local fields = cmsgpack.unpack(payload)
  if fields[2] ~= line.key then
    fields[2] = line.key
    payload = cmsgpack.pack(fields)
  end
  if fields[6] then
    hold(line.key, fields[6], payload)
  else
    redis.call('XADD', queue, '*', unpack(fields))
  end
end

-- A budget for this call, since a script blocks the server and the caller cannot know the sizes.
local bytes_left = 1048576

-- Makes the next message the first of its line, or deletes the line if it is empty.
local function advance(line)
  for number = line.from, line.to - 1 do
    local payload = redis.call('HGET', behind, place(line, number))
    if payload then
      lead(line, payload)
      redis.call('HDEL', behind, place(line, number))
      line.from, bytes_left = number + 1, bytes_left - #payload
      return save(line)
    end
  end
  redis.call('HDEL', lines, line.key)
end
