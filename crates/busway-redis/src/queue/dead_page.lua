-- Returns a page of dead letters.
return page_of(dead, ARGV[1], ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4]))
