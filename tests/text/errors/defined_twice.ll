@x = global i8 0
declare void @x() ; error: the name `x` is defined twice
