-- What profile-guided builds are trained on. It shares no code with workload.lua. Valid Lua 5.4 and Luau.
local function show(name, value) print(name, string.format("%.4f", value)) end

local function queens(size, row, columns, rising, falling)
  if row > size then return 1 end
  local found = 0
  for column = 1, size do
    if not (columns[column] or rising[row + column] or falling[row - column + size]) then
      columns[column], rising[row + column], falling[row - column + size] = true, true, true
      found = found + queens(size, row + 1, columns, rising, falling)
      columns[column], rising[row + column], falling[row - column + size] = false, false, false
    end
  end
  return found
end
show("queens", queens(9, 1, {}, {}, {}))

local function ackermann(m, n)
  if m == 0 then return n + 1 elseif n == 0 then return ackermann(m - 1, 1) end
  return 0 + ackermann(m - 1, ackermann(m, n - 1))
end
local total = 0
for round = 1, 40 do total = total + ackermann(2, 60 + round) end
show("ackermann", total)

local bodies = {}
for index = 1, 6 do
  bodies[index] = { x = index * 1.5, y = index % 3 - 0.5, dx = 0.0, dy = 0.1 * index, mass = 1 / index }
end
for _ = 1, 8000 do
  for _, body in ipairs(bodies) do
    for index = 1, #bodies do
      local other = bodies[index]
      local across, up = other.x - body.x, other.y - body.y
      local squared = across * across + up * up + 0.01
      if other ~= body and squared < 900 then
        local pull = other.mass / (squared * math.sqrt(squared)) * 0.01
        body.dx, body.dy = body.dx + across * pull, body.dy + up * pull
      end
    end
    body.x, body.y = body.x + body.dx * 0.01, body.y + body.dy * 0.01
  end
end
show("orbits", math.floor(bodies[1].mass * #bodies))

local composite, primes = {}, {}
for number = 2, 300000 do
  if not composite[number] then
    table.insert(primes, number)
    for multiple = number * 2, 300000, number do composite[multiple] = true end
  end
end
show("primes", #primes)

local lines = {}
for index, prime in ipairs(primes) do
  lines[#lines + 1] = ("%s=%d;"):format(string.char(97 + prime % 26):rep(1 + index % 4), prime * 37 % 9973)
end
local sums, keys, log = {}, {}, table.concat(lines, "\n")
for key, value in string.gmatch(log, "(%a+)=(%d+);") do sums[key] = (sums[key] or 0) + tonumber(value) end
for key in pairs(sums) do keys[#keys + 1] = key .. ":" .. sums[key] end
table.sort(keys)
table.sort(primes, function(left, right) return left * 7 % 100003 < right * 7 % 100003 end)
show("records", #keys[1] + #log:gsub("[aeiou]", { a = "A" }) + #log:upper():sub(10, -10) + (log:find("zz=", 1, true) or 0))

local Queue = {}
Queue.__index = Queue
function Queue.new() return setmetatable({ length = 0 }, Queue) end
function Queue:push(value)
  self.head, self.length = { value, self.head }, self.length + 1
end
function Queue:pop()
  local head = self.head
  self.head, self.length = head[2], self.length - 1
  return head[1]
end
total = 0
for round = 1, 600 do
  local queue = Queue.new()
  for value = 1, 500 do queue:push(function() return value + round end) end
  while queue.length > 0 do total = total + queue:pop()() end
end
show("queues", total)

local function digits(number)
  return coroutine.wrap(function()
    repeat
      coroutine.yield(number % 10)
      number = math.floor(number / 10)
    until number == 0
  end)
end
total = 0
for number = 100000, 106000 do
  for digit in digits(number) do total = total + digit end
  total = total + select("#", pcall(assert, number % 5 > 0, "a multiple of five"))
end
show("digits", total)
