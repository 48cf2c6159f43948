#!lua flags=no-writes
-- Reads everything under a prefix at one instant, as plain values that any server can take back.
-- DUMP would be shorter, but Redis and Valkey refuse each other's newer dumps.
--
-- ARGV[1]  the prefix, with its colon
-- KEYS     what a scan found under it. KEYS, the command, would block a shared server.
--
-- Returns rows of {key without the prefix, type, milliseconds to live or -1, items}.
-- A stream is a row for each entry, {id, field, value...}, and then one with only its last id.

local prefix = ARGV[1]
local readers = {
  string = function(key) return {redis.call('GET', key)} end,
  hash = function(key) return redis.call('HGETALL', key) end,
  list = function(key) return redis.call('LRANGE', key, 0, -1) end,
  set = function(key) return redis.call('SMEMBERS', key) end,
  zset = function(key) return redis.call('ZRANGE', key, 0, -1, 'WITHSCORES') end,
}

local function last_id(stream)
  local info = redis.call('XINFO', 'STREAM', stream)
  for index = 1, #info, 2 do
    if info[index] == 'last-generated-id' then return info[index + 1] end
  end
end

-- A back-fill adds days faster than a scan can list them.
local wanted = {}
for _, key in ipairs(KEYS) do wanted[key] = true end
for _, day in ipairs(redis.call('ZRANGE', prefix .. 'days', 0, -1)) do
  wanted[prefix .. 'day:' .. day] = true
end

local rows = {}
for key in pairs(wanted) do
  local name, kind = key:sub(#prefix + 1), redis.call('TYPE', key).ok
  local function add(items) rows[#rows + 1] = {name, kind, redis.call('PTTL', key), items} end
  if kind == 'stream' then
    for _, entry in ipairs(redis.call('XRANGE', key, '-', '+')) do
      add({entry[1], unpack(entry[2])})
    end
    add({last_id(key)})
  elseif kind ~= 'none' then
    add(readers[kind](key))
  end
end
return rows
