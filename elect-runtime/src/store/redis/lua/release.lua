local ending, age = ARGV[14], tonumber(ARGV[15])

win.lease = math.max(now - age, win.at)
set('state', ending)
set('lease', digits(win.lease))
return reply('done')
