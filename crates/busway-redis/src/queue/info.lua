local function as_table(names_and_values)
  local fields = {}
  for i = 1, #names_and_values, 2 do fields[names_and_values[i]] = names_and_values[i + 1] end
  return fields
end

local function group_info()
  for _, flat in ipairs(redis.call('XINFO', 'GROUPS', queue)) do
    local info = as_table(flat)
    if info.name == group then return info end
  end
end

