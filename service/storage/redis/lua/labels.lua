-- Adds or removes known attacks, and keeps them within their bounds.
--
-- KEYS[1]  labels           hash        id -> the label as JSON
-- KEYS[2]  labels:order     sorted set  id, scored by when it was last reported
-- KEYS[3]  labels:bytes     string      the total size of the labels
-- KEYS[4]  labels:revision  string      counts the changes
--
-- ARGV: "remove", id...                                     returns how many there were
-- ARGV: "add", most labels, most bytes, time, (id, label)...  returns how many are new

local labels, order, bytes, revision = unpack(KEYS)

local function remove(id)
  local size = redis.call("HSTRLEN", labels, id)
  if size == 0 then return 0 end
  redis.call("HDEL", labels, id)
  redis.call("ZREM", order, id)
  redis.call("DECRBY", bytes, size)
  return 1
end

redis.call("INCR", revision)
local count = 0
if ARGV[1] == "remove" then
  for i = 2, #ARGV do count = count + remove(ARGV[i]) end
  return count
end

local most_labels, most_bytes, time = tonumber(ARGV[2]), tonumber(ARGV[3]), ARGV[4]
for i = 5, #ARGV, 2 do
  local id, label = ARGV[i], ARGV[i + 1]
  redis.call("ZADD", order, time, id)
  redis.call("INCRBY", bytes, #label - redis.call("HSTRLEN", labels, id))
  count = count + redis.call("HSET", labels, id, label)
end
while redis.call("HLEN", labels) > most_labels or tonumber(redis.call("GET", bytes)) > most_bytes do
  remove(redis.call("ZRANGE", order, 0, 0)[1])
end
return count
