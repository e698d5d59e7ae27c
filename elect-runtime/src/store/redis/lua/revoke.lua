if not win or win.fence ~= tonumber(ARGV[2]) or has_ended(win) or win.lease <= now then
  return reply('refused')
end

-- Not through `set`: an operator does not know the job's retention, and must leave it as it is.
redis.call('HSET', key, 'state', 'revoked')
return reply('done')
