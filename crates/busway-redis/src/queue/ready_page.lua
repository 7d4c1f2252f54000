-- Returns the first of the entries that no worker has been given.
return page_of(queue, group_info()['last-delivered-id'], '+', tonumber(ARGV[1]), tonumber(ARGV[2]))
