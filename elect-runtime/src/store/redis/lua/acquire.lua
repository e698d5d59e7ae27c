local node, name, kind, preference = ARGV[2], ARGV[3], ARGV[4], ARGV[5]
local attempt, ttl, age = tonumber(ARGV[6]), tonumber(ARGV[7]), tonumber(ARGV[8])
local sent, patience, seen_fence = tonumber(ARGV[9]), tonumber(ARGV[10]), tonumber(ARGV[11])
local hold_if_missing, period, watching = ARGV[12] == '1', tonumber(ARGV[13]), tonumber(ARGV[14])

if now > sent + patience then return reply('late') end

if seen_fence > fence or (hold_if_missing and not exists) then
  start_hold(ttl)
  fence = math.max(fence, seen_fence)
  set('fence', digits(fence))
end

local function won()
  return reply('won', win.at, win.term, win.lease, win.due, win.period, win.kind)
end

local own = win and win.node == node
local watched = win and win.fence == watching
local due = win and (win.period == period and win.due or win.at + period) or 0

if win then
  if own and win.attempt == attempt and win.state == 'running' and win.fence == fence then
    extend_lease(ttl)
    return won()
  end

  local needs_standby = win.kind == 'takeover'
    and (not has_ended(win) or win.state == 'cancelled' or win.state == 'lease_lost')
  local earliest_start, latest_start = math.min(sent, now) - age, now - age
  local runs = kind ~= 'term' and win.kind ~= 'term'
  local overtaken = (own and runs and win.attempt >= attempt) or (watching > 0 and win.fence > watching)
  local reason
  if watched then
    reason = not needs_standby and 'running'
  elseif overtaken or win.lease > latest_start then
    reason = 'running'
  elseif period > 0 and latest_start + math.floor(period / 10) < due then
    reason = 'not_due'
  elseif not own and win.term > earliest_start then
    reason = 'term_open'
  end
  if reason then
    return reply('lost', reason, needs_standby and win.fence or 0, win.node, win.name)
  end
end

local turn = now
if hold > now then
  turn = hold
elseif watched then
  turn = win.lease
elseif preference == 'sticky' and win and not own then
  turn = now + ttl - age
elseif preference == 'vote' and not (own and win.term > now) then
  local window, ballot, voter = tonumber(ARGV[15]), ARGV[16], node .. ':' .. ARGV[6]
  local closes, best, leader = string.match(stored[5] or '', '^(%d+) (%d+) (.+)$')
  closes = tonumber(closes or now + window)
  if not leader or (now < closes and tonumber(ballot) > tonumber(best)) then
    leader = voter
    stored[5] = digits(closes) .. ' ' .. ballot .. ' ' .. voter
    set('vote', stored[5])
  end
  turn = leader == voter and closes or closes + window
end
if turn > now then return reply('wait', turn - now) end

if watched then
  kind, due, period = 'heir', win.due, win.period
elseif period == 0 then
  due = 0
else
  local half = math.floor(period / 2)
  if now > due + half then due = now - age end
  if now > due + half then due = now end
  due = due + period
end

install({
  fence = math.max(fence + 1, now), node = node, attempt = attempt, at = now,
  term = math.max(now + ttl, win and win.term or 0), lease = kind == 'term' and 0 or now + ttl,
  due = due, period = period, kind = kind, state = 'running', name = name,
})
return won()
