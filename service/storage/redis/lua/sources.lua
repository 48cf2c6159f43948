-- Add a batch's counts to its source.
--
-- KEYS[1]  hash  source name -> its counts as JSON
-- ARGV[1]  the batch, as JSON: name, requests, skipped, example, format and last_at
-- ARGV[2]  how many sources to keep; past that, the one that was last heard of longest ago goes

local batch = cjson.decode(ARGV[1])
local stored = redis.call('HGET', KEYS[1], batch.name)
batch.skipped_in_a_row = batch.requests == 0 and batch.skipped or 0

if stored then
  local before = cjson.decode(stored)
  if batch.requests == 0 then
    batch.skipped_in_a_row = batch.skipped + before.skipped_in_a_row
    batch.format = before.format
  end
  if batch.skipped == 0 then
    batch.example = before.example
  end
  batch.requests = batch.requests + before.requests
  batch.skipped = batch.skipped + before.skipped
elseif redis.call('HLEN', KEYS[1]) >= tonumber(ARGV[2]) then
  local oldest
  for _, text in ipairs(redis.call('HVALS', KEYS[1])) do
    local source = cjson.decode(text)
    if not oldest or source.last_at < oldest.last_at then
      oldest = source
    end
  end
  redis.call('HDEL', KEYS[1], oldest.name)
end
redis.call('HSET', KEYS[1], batch.name, cjson.encode(batch))
