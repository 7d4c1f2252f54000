local function append_fields(stream, payload)
  local fields = cmsgpack.unpack(payload)
  -- Lua cannot pass 8,000 arguments, and some hosted servers refuse 4,000.
  return #fields <= 3000 and redis.call('XADD', stream, '*', unpack(fields))
end

-- A payload with too many fields is stored in one field, so that it blocks no other message.
local function append(stream, payload)
  local ok, id = pcall(append_fields, stream, payload)
  if not (ok and id) then redis.call('XADD', stream, '*', 'busway-packed', payload) end
end
