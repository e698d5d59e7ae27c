-- Goes before renew and release, which send the caller's win and its ttl. It restores that win if the
-- store has forgotten it, and ends the script unless the run is the caller's and has not ended.

local mine, ttl = to_win(unpack(ARGV, 2, 12)), tonumber(ARGV[13])
if fence <= mine.fence and (not win or win.fence < mine.fence) then
  start_hold(ttl)
  install(mine)
end

local is_mine = win and win.fence == mine.fence and win.node == mine.node and win.attempt == mine.attempt
if not is_mine or has_ended(win) then return reply('refused') end
