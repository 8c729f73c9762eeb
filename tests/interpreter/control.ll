; run: @divides(-7, 2) == -3
; run: @divides(1, 0) is undefined: division by zero
; run: @divides(-128, -1) is undefined: overflows
define i8 @divides(i8 %x, i8 %y) {
  %quotient = sdiv i8 %x, %y
  ret i8 %quotient
}

; The phis of a block take their values at once.
; run: @swaps(2) == { i32 2, i32 1 }
; run: @swaps(3) == { i32 1, i32 2 }
define { i32, i32 } @swaps(i32 %rounds) {
entry:
  br label %loop
loop:
  %a = phi i32 [ 1, %entry ], [ %b, %loop ]
  %b = phi i32 [ 2, %entry ], [ %a, %loop ]
  %left = phi i32 [ %rounds, %entry ], [ %next, %loop ]
  %next = sub i32 %left, 1
  %done = icmp eq i32 %next, 0
  br i1 %done, label %exit, label %loop
exit:
  %half = insertvalue { i32, i32 } poison, i32 %a, 0
  %pair = insertvalue { i32, i32 } %half, i32 %b, 1
  ret { i32, i32 } %pair
}

@targets = constant [2 x ptr] [ptr blockaddress(@dispatches, %ten), ptr blockaddress(@dispatches, %twenty)]

; run: @dispatches(1) == 20
; run: @dispatches(2) == 10
; run: @dispatches(3) is undefined: reaching `unreachable`
define i32 @dispatches(i64 %index) {
  switch i64 %index, label %computed [ i64 2, label %ten
                                       i64 3, label %never ]
computed:
  %entry = getelementptr ptr, ptr @targets, i64 %index
  %target = load ptr, ptr %entry
  indirectbr ptr %target, [label %ten, label %twenty]
ten:
  ret i32 10
twenty:
  ret i32 20
never:
  unreachable
}

; More calls than the interpreter has frames.
; run: @counts_down(120000, 0) == 120000
define i64 @counts_down(i64 %left, i64 %total) {
  %done = icmp eq i64 %left, 0
  br i1 %done, label %exit, label %again
again:
  %fewer = sub i64 %left, 1
  %more = add i64 %total, 1
  %result = musttail call i64 @counts_down(i64 %fewer, i64 %more)
  ret i64 %result
exit:
  ret i64 %total
}

define internal i64 @difference(i32 %count, ...) {
  %list = alloca [24 x i8], align 8
  call void @llvm.va_start.p0(ptr %list)
  %first = va_arg ptr %list, i64
  %second = va_arg ptr %list, i64
  call void @llvm.va_end.p0(ptr %list)
  %result = sub i64 %first, %second
  ret i64 %result
}

; run: @passes_extra(9, 4) == 5
define i64 @passes_extra(i64 %x, i64 %y) {
  %result = call i64 (i32, ...) @difference(i32 2, i64 %x, i64 %y)
  ret i64 %result
}

define internal void @clears(ptr byval(i64) %copy) {
  store i64 0, ptr %copy
  ret void
}

; run: @keeps_original(7) == 7
define i64 @keeps_original(i64 %x) {
  %slot = alloca i64
  store i64 %x, ptr %slot
  call void @clears(ptr byval(i64) %slot)
  %kept = load i64, ptr %slot
  ret i64 %kept
}
