; passes: simplify
; expect: shl nsw i64 %i, 3
; expect: i64 4
define ptr @field(ptr %p, i64 %i) {
  %q = getelementptr inbounds { i32, i32 }, ptr %p, i64 %i, i32 1
  ret ptr %q
}
