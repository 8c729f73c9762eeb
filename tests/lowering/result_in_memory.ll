; The callee touches no memory, until its result has to go through some.
define [4 x i64] @spread(i64 %x) noinline nounwind willreturn memory(none) {
  %r = insertvalue [4 x i64] zeroinitializer, i64 %x, 3
  ret [4 x i64] %r
}

; run: @last(7) == 7
define i64 @last(i64 %x) {
  %all = call [4 x i64] @spread(i64 %x) nounwind willreturn memory(none)
  %r = extractvalue [4 x i64] %all, 3
  ret i64 %r
}
