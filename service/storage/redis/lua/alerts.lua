#!lua flags=allow-oom
-- Put alerts into a receiver's outbox, each at most once. It may write to a full Redis, because
-- it is bounded and the worker must get past it to drain the stream.
--
-- KEYS[1]  zset  names of the alerts that were ever queued, scored by when
-- KEYS[2]  zset  names of those that wait, scored by urgency
-- KEYS[3]  hash  their findings, as JSON
-- ARGV     now, the time before which names are forgotten, the most names, the most that wait,
--          then the name, urgency and finding of each alert
--
-- Returns how many alerts were dropped to keep the outbox within its bound.

local queued, waiting, findings = unpack(KEYS)
local now, forget_before, most_names, most_waiting = unpack(ARGV, 1, 4)

for at = 5, #ARGV, 3 do
  local name = ARGV[at]
  if redis.call('ZADD', queued, 'NX', now, name) == 1 then
    redis.call('ZADD', waiting, ARGV[at + 1], name)
    redis.call('HSET', findings, name, ARGV[at + 2])
  end
end
redis.call('ZREMRANGEBYSCORE', queued, '-inf', forget_before)
redis.call('ZREMRANGEBYRANK', queued, 0, -most_names - 1)

local dropped = redis.call('ZRANGE', waiting, 0, -most_waiting - 1)
for _, name in ipairs(dropped) do
  redis.call('ZREM', waiting, name)
  redis.call('HDEL', findings, name)
end
return #dropped
