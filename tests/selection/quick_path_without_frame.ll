; The path that calls nothing saves no register, and the last call is a jump.
; compile: -O2
; expect: test
; expect: push
; expect: slow
; expect: pop
; expect: finish
declare i32 @slow(i32)
declare i32 @finish(i32, i32)

define i32 @lookup(i32 %key, i32 %cached) {
entry:
  %missing = icmp eq i32 %cached, 0
  br i1 %missing, label %compute, label %done
compute:
  %value = call i32 @slow(i32 %key)
  %kept = call i32 @finish(i32 %key, i32 %value)
  br label %done
done:
  %result = phi i32 [ %cached, %entry ], [ %kept, %compute ]
  ret i32 %result
}
