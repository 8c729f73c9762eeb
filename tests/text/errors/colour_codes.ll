@x = global i8 0
[1m@y = global i8 0 ; error: colour codes
