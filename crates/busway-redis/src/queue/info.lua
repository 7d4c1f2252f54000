local function group_info()
  for _, flat in ipairs(redis.call('XINFO', 'GROUPS', queue)) do
    local info = {}
    for i = 1, #flat, 2 do info[flat[i]] = flat[i + 1] end
    if info.name == group then return info end
  end
end
