; passes: forward-copies
; expect: @moved(
; expect-not: memcpy
; expect: @target_still_needed(
; expect: memcpy
; expect: @source_still_needed(
; expect: memcpy
; expect: @target_needed_in_the_next_round(
; expect: memcpy
; run: @moved() == 7
; run: @target_still_needed() == 8
; run: @source_still_needed() == 16
; run: @target_needed_in_the_next_round() == 7
define void @fill(ptr captures(address) %p, i64 %n) {
  store i64 %n, ptr %p
  ret void
}

define i64 @moved() {
  %inner = alloca [2 x i64], align 8
  %outer = alloca [4 x i64], align 8
  store i64 1, ptr %outer
  call void @fill(ptr %inner, i64 7)
  br label %later
later:
  %field = getelementptr i8, ptr %outer, i64 16
  call void @llvm.memcpy.p0.p0.i64(ptr %field, ptr %inner, i64 16, i1 false)
  %result = load i64, ptr %field
  ret i64 %result
}

define i64 @target_still_needed() {
  %new = alloca [2 x i64], align 8
  %place = alloca [2 x i64], align 8
  store i64 1, ptr %place
  call void @fill(ptr %new, i64 7)
  %old = load i64, ptr %place
  call void @llvm.memcpy.p0.p0.i64(ptr %place, ptr %new, i64 16, i1 false)
  %now = load i64, ptr %place
  %sum = add i64 %old, %now
  ret i64 %sum
}

define i64 @source_still_needed() {
  %first = alloca [2 x i64], align 8
  %second = alloca [2 x i64], align 8
  call void @fill(ptr %first, i64 7)
  call void @llvm.memcpy.p0.p0.i64(ptr %second, ptr %first, i64 16, i1 false)
  call void @fill(ptr %second, i64 9)
  %a = load i64, ptr %first
  %b = load i64, ptr %second
  %sum = add i64 %a, %b
  ret i64 %sum
}

define i64 @target_needed_in_the_next_round() {
entry:
  %new = alloca [2 x i64], align 8
  %best = alloca [2 x i64], align 8
  br label %round
round:
  %n = phi i64 [ 7, %entry ], [ 8, %keep ]
  call void @llvm.lifetime.start.p0(ptr %new)
  call void @fill(ptr %new, i64 %n)
  %is_last = icmp eq i64 %n, 8
  br i1 %is_last, label %done, label %keep
keep:
  call void @llvm.memcpy.p0.p0.i64(ptr %best, ptr %new, i64 16, i1 false)
  call void @llvm.lifetime.end.p0(ptr %new)
  br label %round
done:
  %result = load i64, ptr %best
  ret i64 %result
}
