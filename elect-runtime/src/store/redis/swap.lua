-- Sets fields of the hash KEYS[1], if it has the expected version and the deadline has not passed.
-- ARGV: the version or '' for no hash, the deadline, the expiry, and then names with their values.
-- Returns the time if it wrote, or else the time, whether the key exists, the hash's fields, and
-- whether the version was the expected one.
--
-- swap.rs spells out the two lists of fields. This must run under Lua 5.1 and 5.4.

local key, version, deadline, expiry = KEYS[1], ARGV[1], tonumber(ARGV[2]), ARGV[3]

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

local clock = redis.call('TIME')
local now = tonumber(clock[1]) * 1000000 + tonumber(clock[2])

local has_version
local is_format_1 = version:find('\n', 1, true)
if version == '' then
  has_version = try('EXISTS') == 0
elseif not is_format_1 then
  has_version = redis.call('HMGET', key, 'version')[1] == version
else
  local values = redis.call('HMGET', key, VERSION_1_FIELDS)
  for i = 1, #values do values[i] = values[i] or '' end
  has_version = table.concat(values, '\n') == version
end
if not has_version or now > deadline then
  local found = { now, try('EXISTS'), try('HMGET', HEAD_FIELDS), has_version and 1 or 0 }
  return refusal or found
end

-- A full Redis judges a script by its first write. It refuses HSET and allows the expiry, so
-- only a new record is refused. A failed script keeps its writes, so the fields come last.
if version == '' and ARGV[4] then try('HSET', ARGV[4], ARGV[5]) end
local millis
if expiry == 'never' then
  try('PERSIST')
elseif expiry ~= 'unchanged' then
  millis = math.ceil((tonumber(expiry) - now) / 1000)
  -- A time that is past can round to -0, which Redis refuses, or to 0, with which Kvrocks keeps the
  -- key for the rest of the millisecond.
  if millis < 1 then millis = -1 end
  try('PEXPIRE', string.format('%.0f', millis))
end
if ARGV[4] then try('HSET', (table.unpack or unpack)(ARGV, 4)) end
-- Conversion empties some forty fields. A login without the right to remove them keeps them empty.
if is_format_1 and not refusal then
  local emptied = {}
  for i = 4, #ARGV, 2 do
    if ARGV[i + 1] == '' then emptied[#emptied + 1] = ARGV[i] end
  end
  redis.pcall('HDEL', key, (table.unpack or unpack)(emptied))
end
-- The key may have expired before HSET, which then made it anew.
if millis and millis < 1000 then try('PEXPIRE', string.format('%.0f', millis)) end
return refusal or now
