; compile: -O0
; error: in `@sum`: a linker cannot compute the sum of two addresses
@other = external global i8
@sum = global i64 add (i64 ptrtoint (ptr @other to i64), i64 ptrtoint (ptr @sum to i64))
