-- The size of an entry as XRANGE or XREADGROUP gives it.
local function weigh(entry)
  local fields, bytes = entry[2], 0
  for i = 1, #fields do bytes = bytes + #fields[i] end
  return bytes
end

