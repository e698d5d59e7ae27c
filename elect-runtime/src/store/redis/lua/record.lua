-- Goes before every script: reads the clock and the record.
-- The scripts follow rules/record.rs step for step, and the reasons are given there.
-- ARGV[1] is the retention in milliseconds, or 0 for a record that never expires.

local key = KEYS[1]
local clock = redis.call('TIME')
local now = clock[1] * 1000000 + clock[2]

local stored = redis.call('HMGET', key, 'v', 'fence', 'hold', 'archived', 'vote',
  'win', 'node', 'attempt', 'at', 'term', 'lease', 'due', 'period', 'kind', 'state', 'name')
local exists = stored[1]
if exists ~= '1' then
  if exists and (tonumber(exists) or 0) > 1 and stored[2] then
    return redis.error_reply('ELECTNEWER ' .. tonumber(exists))
  elseif exists or redis.call('EXISTS', key) == 1 then
    return redis.error_reply('ELECTFOREIGN hash')
  end
end

local function to_win(fence, node, attempt, at, term, lease, due, period, kind, state, name)
  if not fence or fence == '0' then return nil end
  return {
    fence = tonumber(fence), node = node, attempt = tonumber(attempt), at = tonumber(at),
    term = tonumber(term), lease = tonumber(lease), due = tonumber(due), period = tonumber(period),
    kind = kind, state = state, name = name,
  }
end

local fence = tonumber(stored[2]) or 0
local hold = tonumber(stored[3]) or 0
local win = to_win(unpack(stored, 6))
if win and not (win.node and win.attempt and win.at and win.term and win.lease and win.due and win.period
  and win.kind and win.state and win.name) then
  return redis.error_reply('ELECTDAMAGED record')
end
