; Both pointers may name one place whose type changes, so the invariant store cannot move below the other.
; passes: licm
; run: @f(@cell, @cell, 1) == 0
@cell = global i32 7
define i32 @f(ptr %p, ptr %q, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  store i32 1, ptr %p, !tbaa !4
  %element = getelementptr float, ptr %q, i64 %i
  store float 0.0, ptr %element, !tbaa !5
  %next = add i64 %i, 1
  %go = icmp ne i64 %next, %n
  br i1 %go, label %loop, label %done
done:
  %bits = load i32, ptr @cell
  ret i32 %bits
}
!0 = !{!"root"}
!1 = !{!"char", !0, i64 0}
!2 = !{!"int", !1, i64 0}
!3 = !{!"float", !1, i64 0}
!4 = !{!2, !2, i64 0}
!5 = !{!3, !3, i64 0}
