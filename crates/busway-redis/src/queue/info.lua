local function record(flat)
  local fields = {}
  for i = 1, #flat, 2 do fields[flat[i]] = flat[i + 1] end
  return fields
end

local function group_info()
  for _, flat in ipairs(redis.call('XINFO', 'GROUPS', queue)) do
    if flat[2] == group then return record(flat) end
  end
end
