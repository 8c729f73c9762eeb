declare i32 @puts(i8*) ; error: typed pointers
