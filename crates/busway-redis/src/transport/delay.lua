-- ARGV: for each message, a name, its due time and its payload.
for i = 1, #ARGV, 3 do
  hold(ARGV[i], ARGV[i + 1], ARGV[i + 2])
end
store_held()
