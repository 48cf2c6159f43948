#!lua flags=allow-oom
-- Apply a worker's changes all together, unless they rest on an outdated reading.
-- This is MULTI with a fence, and unlike MULTI it runs on a full Redis, which it has to drain.
--
-- KEYS[1]  string  the lease
-- KEYS[2]  hash    the stream's counters, described in progress.py
-- KEYS[3]  stream  batches that are not folded yet
-- ARGV[1]  this worker's token
-- ARGV[2]  the revision that it read
-- ARGV[3]  the new revision
-- ARGV[4:] commands, each as its number of words and then the words
--
-- Returns 0, and changes nothing, if another worker holds the lease or has committed since.

local lease, state, stream = unpack(KEYS)
local holder = redis.call('GET', lease)
local revision = redis.call('HGET', state, 'revision') or ''
if (holder and holder ~= ARGV[1]) or revision ~= ARGV[2] then
  return 0
end

local at = 4
while at <= #ARGV do
  local words = tonumber(ARGV[at])
  redis.call(unpack(ARGV, at + 1, at + words))
  at = at + words + 1
end

local oldest = redis.call('XRANGE', stream, '-', '+', 'COUNT', 1)[1]
if oldest then
  redis.call('HSET', state, 'oldest', oldest[1])
else
  redis.call('HDEL', state, 'oldest')
end
redis.call('HSET', state, 'revision', ARGV[3])
return 1
