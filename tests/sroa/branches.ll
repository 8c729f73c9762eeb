; passes: sroa
; expect-not: alloca
; expect: phi i32
; run: @pick(true) == 1
; run: @pick(false) == 2
define i32 @pick(i1 %c) {
  %slot = alloca i32
  store i32 2, ptr %slot
  br i1 %c, label %set, label %join
set:
  store i32 1, ptr %slot
  br label %join
join:
  %v = load i32, ptr %slot
  ret i32 %v
}
