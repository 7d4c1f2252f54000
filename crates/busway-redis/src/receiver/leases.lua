-- How often an entry was delivered, if this consumer still holds it.
local function deliveries(id, consumer)
  local entry = redis.call('XPENDING', queue, group, id, id, 1, consumer)[1]
  return entry and entry[4]
end

-- The lease of `released` is zero, so the next worker to look takes the entry.
local function hand_back(id, count)
  redis.call('XCLAIM', queue, group, released, 0, id, 'RETRYCOUNT', math.max(count - 1, 0), 'JUSTID')
end

-- Deleting a consumer that holds entries would strand them. A live one returns at its next read.
local function delete_empty_consumers(except)
  for _, consumer in ipairs(redis.call('XINFO', 'CONSUMERS', queue, group)) do
    local name, pending = consumer[2], consumer[4]
    if pending == 0 and name ~= except then
      redis.call('XGROUP', 'DELCONSUMER', queue, group, name)
    end
  end
end
