local node, attempt = ARGV[2], tonumber(ARGV[3])

if not win or win.node ~= node or win.attempt ~= attempt or has_ended(win) then
  return reply('refused')
end

local archived = tonumber(stored[4]) or 0
local slot = 'past:' .. (archived - 1) % HISTORY
local packed = redis.call('HMGET', key, slot)[1] or ''
local previous = to_win(string.match(packed, '^' .. string.rep('(%S+) ', 10) .. '(.*)$'))
if previous then
  set(slot, '')
  set('archived', digits(archived - 1))
  set_win(previous)
else
  win = nil
  set('win', '0')
end
return reply('done')
