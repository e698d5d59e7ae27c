-- Follows record.lua in every script: the helpers that change the record and make the reply.

local HISTORY = 20

-- Lua's own conversion keeps only 14 digits.
local function digits(number)
  return string.format('%.0f', number)
end

local function has_ended(run)
  return run.state ~= 'running' and run.state ~= 'revoked'
end

local changes = {}
local function set(field, value)
  local count = #changes
  changes[count + 1], changes[count + 2] = field, value
end

local function set_win(new)
  win = new
  set('win', digits(new.fence)) set('node', new.node) set('attempt', digits(new.attempt))
  set('at', digits(new.at)) set('term', digits(new.term)) set('lease', digits(new.lease))
  set('due', digits(new.due)) set('period', digits(new.period))
  set('kind', new.kind) set('state', new.state) set('name', new.name)
end

local function install(new)
  if win then
    local archived, packed = tonumber(stored[4]) or 0, table.concat(stored, ' ', 6)
    set('past:' .. archived % HISTORY, packed)
    set('archived', digits(archived + 1))
    if win.state == 'finished' then set('success', packed) end
  end
  if stored[5] and stored[5] ~= '' then
    stored[5] = ''
    set('vote', '')
  end
  fence = new.fence
  set('fence', digits(fence))
  set_win(new)
end

local function start_hold(ttl)
  hold = math.max(hold, now + ttl)
  set('hold', digits(hold))
end

local function extend_lease(ttl)
  if win.kind ~= 'term' then win.lease = now + ttl end
  set('lease', digits(win.lease))
end

local function set_expiry()
  if ARGV[1] == '0' then return redis.call('PERSIST', key) end
  local deadline = math.max(now, hold, tonumber(string.match(stored[5] or '', '^%d+') or 0))
  if win then deadline = math.max(deadline, win.term, win.lease, win.due) end
  redis.call('PEXPIRE', key, digits(math.ceil((deadline - now) / 1000) + ARGV[1]))
end

-- Writes what was set, and makes the reply.
local function reply(...)
  if #changes > 0 then
    if exists then
      -- Over maxmemory, Redis lets a script go on once it has written, and this write it allows.
      set_expiry()
      redis.call('HSET', key, unpack(changes))
    else
      redis.call('HSET', key, 'v', '1', unpack(changes))
      set_expiry()
    end
  end
  return { now, fence, ... }
end
