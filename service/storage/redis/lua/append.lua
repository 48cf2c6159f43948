#!lua
-- Append scored batches to the stream, each at most once, while the stream is under its bound.
--
-- KEYS[1]  stream  batches that the worker has not folded yet
-- KEYS[2]  hash    the stream's counters, described in progress.py
-- KEYS[3]  zset    digests of the senders' batch ids, scored by arrival
-- KEYS[4]  hash    this writer's last call and its reply
-- KEYS[5]  list    wakes the worker
-- ARGV[1]  JSON    the options read below
-- ARGV[2:] the data of each of options.entries
--
-- Returns a letter for each entry: S stored, R repeated, F refused because the stream is full.

local stream, state, batches, writer, wake = unpack(KEYS)
local options = cjson.decode(ARGV[1])

-- The client sends a call again when its connection breaks, perhaps after the call has run.
local last = redis.call('HMGET', writer, 'call', 'reply')
if tonumber(last[1]) == options.call then
  return last[2]
end

local time = redis.call('TIME')
local now = tonumber(time[1])
local milliseconds = now * 1000 + math.floor(time[2] / 1000)

-- Ids tell the lag and the age of the archive's files, so they must advance even after the clock
-- has stepped back. From then on they run ahead of it, by the skew.
local function add(...)
  local skew = tonumber(redis.call('HGET', state, 'skew')) or 0
  local id = redis.pcall('XADD', stream, string.format('%d-*', milliseconds + skew), ...)
  if type(id) == 'table' then
    id = redis.call('XADD', stream, '*', ...)
    redis.call('HSET', state, 'skew', string.format('%d', id:match('%d+') - milliseconds))
  end
  return id
end

local bytes = tonumber(redis.call('HGET', state, 'bytes')) or 0
local letters = {}
for index, entry in ipairs(options.entries) do
  local named = entry.digest ~= ''
  if named and redis.call('ZSCORE', batches, entry.digest) then
    letters[index] = 'R'
  elseif bytes >= options.max_bytes then
    letters[index] = 'F'
  else
    local data = ARGV[index + 1]
    local id = add('format', options.format, 'size', entry.size, 'data', data)
    redis.call('HSETNX', state, 'oldest', id)
    redis.call('HINCRBY', state, 'recorded', entry.rows)
    bytes = redis.call('HINCRBY', state, 'bytes', #data)
    if named then
      redis.call('ZADD', batches, now, entry.digest)
      redis.call('ZREMRANGEBYSCORE', batches, '-inf', now - options.batch_id_seconds)
      redis.call('ZREMRANGEBYRANK', batches, 0, -options.max_batch_ids - 1)
    end
    letters[index] = 'S'
  end
end

if bytes >= options.wake_bytes and redis.call('EXISTS', wake) == 0 then
  redis.call('RPUSH', wake, 1)
end

local reply = table.concat(letters)
redis.call('HSET', writer, 'call', options.call, 'reply', reply)
redis.call('EXPIRE', writer, options.writer_seconds)
return reply
