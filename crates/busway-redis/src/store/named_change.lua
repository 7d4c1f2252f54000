return change_record(unpack(ARGV))
