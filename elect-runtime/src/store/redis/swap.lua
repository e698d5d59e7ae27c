-- Sets fields of the hash KEYS[1], if it has the expected version and the deadline has not passed.
-- ARGV: the version or '' for no record, the deadline, the expiry, the set of names or '' for none,
-- and then the fields' names with their values.
-- Returns the time if it wrote, or else the time, whether the key exists, the hash's fields, and
-- whether the version was the expected one.
--
-- swap.rs spells out the two lists of fields. This must run under Lua 5.1 and 5.4.

-- The set is not among KEYS, or a login that may not touch it could run no job.
local key, version, deadline, expiry, names = KEYS[1], ARGV[1], tonumber(ARGV[2]), ARGV[3], ARGV[4]
local spread = table.unpack or unpack

-- For commands that the load has not tried, as older servers do not say which one they refused.
-- After a refusal it does nothing more.
local refusal
local function try(command, ...)
  if refusal then return end
  local reply = redis.pcall(command, key, ...)
  if type(reply) == 'table' and reply.err then
    refusal = redis.error_reply(reply.err .. " - in the '" .. command .. "' command")
  end
  return reply
end

-- For commands that a login may lack. Gives nil if the server refuses.
local function optional(...)
  local reply = redis.pcall(...)
  if type(reply) ~= 'table' or not reply.err then return reply end
end

local clock = redis.call('TIME')
local now = tonumber(clock[1]) * 1000000 + tonumber(clock[2])

local stored = try('HMGET', 'version', 'kept_until')
if refusal then return refusal end
local has_expired = stored[1] and (tonumber(stored[2] or '') or math.huge) <= now
local is_format_1 = version:find('\n', 1, true)
local has_version
if version == '' then
  has_version = has_expired or try('EXISTS') == 0
elseif not is_format_1 then
  has_version = not has_expired and stored[1] == version
else
  local values = redis.call('HMGET', key, VERSION_1_FIELDS)
  for i = 1, #values do values[i] = values[i] or '' end
  has_version = table.concat(values, '\n') == version
end
if not has_version or now > deadline then
  local found = { now, try('EXISTS'), try('HMGET', HEAD_FIELDS), has_version and 1 or 0 }
  return refusal or found
end

-- Format 1 had a Redis expiry, which becomes the field. If it cannot be read, 'unchanged' leaves it.
local left = is_format_1 and expiry ~= 'never' and optional('PTTL', key)
if left and left >= 0 then
  -- With a margin, as the clock has moved on since `now` was read.
  expiry = string.format('%.0f', math.max(now + (left + 500) * 1000, tonumber(expiry) or 0))
end
local kept_until = tonumber(expiry)

-- A past PEXPIRE deletes, and needs no further right.
if has_expired then try('PEXPIRE', -1) end
if kept_until and kept_until <= now then
  try('PEXPIRE', -1)
  if names ~= '' and not refusal then optional('ZREM', names, key) end
  return refusal or now
end

-- A full Redis judges a script by its first write. It refuses HSET and allows PERSIST, so only a new
-- record is refused. A failed script keeps its writes, so the fields come last.
if version == '' and ARGV[5] then try('HSET', ARGV[5], ARGV[6]) end
local had_redis_expiry = (expiry == 'never' or (kept_until and version ~= '')) and try('PERSIST') == 1
if refusal then return refusal end

-- A score may be earlier than its record's end, as the sweep looks each record up.
local ends_no_sooner = (kept_until or math.huge) >= (tonumber(stored[2] or '') or math.huge)
local will_be_swept
if version ~= '' and not is_format_1 and not had_redis_expiry and ends_no_sooner then
  will_be_swept = true
elseif names == '' then
  will_be_swept = kept_until and optional('SCAN', 0, 'COUNT', 1)
elseif expiry ~= 'unchanged' or is_format_1 then
  will_be_swept = optional('ZADD', names, kept_until and expiry or '+inf', key)
  -- A set that lacks this record must not be trusted for a list.
  if not will_be_swept and version == '' then optional('PEXPIRE', names, -1) end
end

if kept_until or (expiry == 'never' and stored[2]) then
  ARGV[#ARGV + 1] = 'kept_until'
  ARGV[#ARGV + 1] = kept_until and expiry or ''
end
if ARGV[5] then try('HSET', spread(ARGV, 5)) end
-- Only for a login that cannot sweep, as `volatile-*` evicts a key that has a Redis expiry.
if kept_until and not will_be_swept then
  try('PEXPIRE', string.format('%.0f', math.ceil((kept_until - now) / 1000)))
end
if refusal then return refusal end

-- Conversion empties some forty fields. A login without the right to remove them keeps them empty.
if is_format_1 then
  local emptied = {}
  for i = 5, #ARGV, 2 do
    if ARGV[i + 1] == '' then emptied[#emptied + 1] = ARGV[i] end
  end
  optional('HDEL', key, spread(emptied))
end

-- Each new record sweeps a few old ones, so expired records cannot pile up.
if version == '' and names ~= '' and will_be_swept then
  local due = optional('ZRANGEBYSCORE', names, 0, string.format('%.0f', now), 'LIMIT', 0, 4)
  for _, name in ipairs(due or {}) do
    local other = optional('HMGET', name, 'version', 'kept_until') or {}
    local its_end = other[1] and tonumber(other[2] or '')
    if its_end and its_end <= now then optional('PEXPIRE', name, -1) end
    if optional('EXISTS', name) == 0 then
      optional('ZREM', names, name)
    else
      optional('ZADD', names, its_end and other[2] or '+inf', name)
    end
  end
end
return now
