; Unoptimized code leaves values in registers for a block that has one way in, and adds offsets in the access itself.
; run: @chain(3, 4) == 31
; run: @chain(4, 3) == 5
; run: @twice_entered(5) == 12
; run: @fields(7) == 22
; run: @pairs(6) == 607
define i64 @chain(i64 %a, i64 %b) {
  %product = mul i64 %a, %b
  br label %second
second:
  %sum = add i64 %a, %b
  %less = icmp ult i64 %a, %b
  br i1 %less, label %yes, label %no
yes:
  %first = call i64 @plus(i64 %sum, i64 %product)
  %result = call i64 @plus(i64 %product, i64 %first)
  ret i64 %result
no:
  %difference = sub i64 %product, %sum
  ret i64 %difference
}

define i64 @plus(i64 %a, i64 %b) noinline {
  %sum = add i64 %a, %b
  ret i64 %sum
}

define i64 @twice_entered(i64 %a) {
  %step = sub i64 %a, 1
  br label %loop
loop:
  %total = phi i64 [0, %0], [%next, %loop]
  %next = call i64 @plus(i64 %total, i64 %step)
  %again = icmp ult i64 %next, 10
  br i1 %again, label %loop, label %done
done:
  ret i64 %next
}

; The stored value is the base itself, whose own offset is still to be added.
define i64 @through(ptr %start, i64 %a) noinline {
  %base = getelementptr i8, ptr %start, i64 16
  %before = getelementptr i8, ptr %base, i64 -8
  store i64 %a, ptr %before
  %after = getelementptr i8, ptr %base, i64 8
  store ptr %base, ptr %after
  %again = getelementptr i8, ptr %base, i64 8
  %loaded = load ptr, ptr %again
  store i64 15, ptr %loaded
  %low = getelementptr i8, ptr %base, i64 -8
  %left = load i64, ptr %low
  %right = load i64, ptr %base
  %sum = add i64 %left, %right
  ret i64 %sum
}

define i64 @fields(i64 %a) {
  %slot = alloca [4 x i64]
  %result = call i64 @through(ptr %slot, i64 %a)
  ret i64 %result
}

; `%whole` may share the home of `%half`, but `%changed` not that of `%whole`, which is read again.
define i64 @pairs(i64 %a) {
  %half = insertvalue {i64, i64} poison, i64 %a, 0
  %whole = insertvalue {i64, i64} %half, i64 1, 1
  %changed = insertvalue {i64, i64} %whole, i64 100, 1
  %kept = extractvalue {i64, i64} %changed, 0
  %new = extractvalue {i64, i64} %changed, 1
  %old = extractvalue {i64, i64} %whole, 1
  %scaled = mul i64 %kept, %new
  %more = add i64 %scaled, %kept
  %result = add i64 %more, %old
  ret i64 %result
}
