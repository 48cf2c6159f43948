#!lua flags=allow-oom
-- Take, renew or give up the lease that makes one worker the one that folds.
--
-- KEYS[1]  string  the holder's token, which expires unless it is renewed
-- ARGV[1]  this worker's token
-- ARGV[2]  for how many milliseconds to hold it; 0 gives it up
--
-- Returns 0 if another worker holds it.

local holder = redis.call('GET', KEYS[1])
-- After the clock steps back, a dead worker's lease would last for as long as the step.
if holder and ARGV[2] ~= '0' and redis.call('PTTL', KEYS[1]) > tonumber(ARGV[2]) then
  redis.call('PEXPIRE', KEYS[1], ARGV[2])
end
if holder and holder ~= ARGV[1] then
  return 0
end
redis.call('SET', KEYS[1], ARGV[1])
redis.call('PEXPIRE', KEYS[1], ARGV[2])
return 1
