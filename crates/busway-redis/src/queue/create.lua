-- The group starts at 0, so that it gets whatever was sent while there was none.
local reply = redis.pcall('XGROUP', 'CREATE', queue, group, '0', 'MKSTREAM')
if reply.err and not reply.err:find('BUSYGROUP') then return reply end
