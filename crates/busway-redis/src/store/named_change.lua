-- ARGV: for each change, the arguments of `change_record`. Returns the answer to each.
local answers, writes = {}, 0
for i = 1, #ARGV, 5 do
  local answer = change_record(unpack(ARGV, i, i + 4))
  if not answer then writes = writes + 1 end
  table.insert(answers, answer or false)
end
if writes > 0 then tidy(writes + 8) end
return answers
