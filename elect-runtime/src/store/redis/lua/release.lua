local ending, age = ARGV[13], tonumber(ARGV[14])

win.lease = math.max(now - age, win.at)
set('state', ending)
set('lease', digits(win.lease))
return reply('done')
