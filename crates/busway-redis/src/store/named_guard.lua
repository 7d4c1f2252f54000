-- ARGV: a write to a record, and then a message's name, due time and payload. The message is added
-- only if the write is made.
local in_the_way = change_record(unpack(ARGV, 1, 5))
if in_the_way then return in_the_way end
tidy(8)
hold(unpack(ARGV, 6))
store_held()
