; compile: -O2
target triple = "aarch64-unknown-linux-gnu"

; expect: scaled_index:
; expect: ldrsh	w0, [x0, w1, sxtw #1]
define i32 @scaled_index(ptr %p, i32 %i) {
  %q = getelementptr i16, ptr %p, i32 %i
  %v = load i16, ptr %q
  %r = sext i16 %v to i32
  ret i32 %r
}

; expect: pairs:
; expect: ldp
; expect: stp
define void @pairs(ptr %p, ptr %q) {
  %a = load double, ptr %p
  %p1 = getelementptr i8, ptr %p, i64 8
  %b = load double, ptr %p1
  store volatile i8 0, ptr %p
  %q1 = getelementptr i8, ptr %q, i64 8
  %x = bitcast double %a to i64
  %y = ptrtoint ptr %p to i64
  store volatile double %b, ptr %p
  %z = mul i64 %x, %y
  store i64 %z, ptr %q
  store i64 %y, ptr %q1
  ret void
}

; A store between two loads may change the second.
; expect: no_pair:
; expect-not: ldp
; expect: ret
define i64 @no_pair(ptr %p, ptr %q) {
  %a = load i64, ptr %p
  store i64 0, ptr %q
  %p1 = getelementptr i8, ptr %p, i64 8
  %b = load i64, ptr %p1
  %r = xor i64 %a, %b
  ret i64 %r
}

; expect: chained:
; expect: ccmp
; expect: csinc
define i32 @chained(i32 %a, i32 %b, i32 %x, i32 %y) {
  %first = icmp slt i32 %a, %x
  %second = icmp eq i32 %b, 7
  %both = and i1 %first, %second
  %next = add i32 %y, 1
  %r = select i1 %both, i32 %x, i32 %next
  ret i32 %r
}

; expect: fields:
; expect: ubfx	w1, w1, #4, #5
; expect: bfi	w0, w2, #8, #4
define i32 @fields(i32 %a, i32 %b, i32 %c, ptr %p) {
  %down = lshr i32 %b, 4
  %field = and i32 %down, 31
  store volatile i32 %field, ptr %p
  %cleared = and i32 %a, -3841
  %up = shl i32 %c, 8
  %new = and i32 %up, 3840
  %r = or i32 %cleared, %new
  ret i32 %r
}

; expect: tested_bit:
; expect-not: tst
; expect: z	x0, #40
declare void @other()
define void @tested_bit(i64 %a) {
  %bit = and i64 %a, 1099511627776
  %is_set = icmp ne i64 %bit, 0
  br i1 %is_set, label %call, label %done
call:
  call void @other()
  br label %done
done:
  ret void
}

; expect: widening:
; expect: smlal	v0.4s, v1.4h, v2.4h
; expect: addv	s0, v0.4s
define i32 @widening(<4 x i32> %total, <4 x i16> %a, <4 x i16> %b) {
  %x = sext <4 x i16> %a to <4 x i32>
  %y = sext <4 x i16> %b to <4 x i32>
  %product = mul <4 x i32> %x, %y
  %sum = add <4 x i32> %total, %product
  %r = call i32 @llvm.vector.reduce.add(<4 x i32> %sum)
  ret i32 %r
}
