; The second store writes the same bytes, but later loads of its type look for it.
; passes: simplify
; expect: store i32
; expect: store i32
; expect-not: store i32
define void @f(ptr %p, i32 %x) {
  store i32 %x, ptr %p, !tbaa !4
  store i32 %x, ptr %p, !tbaa !5
  store i32 %x, ptr %p, !tbaa !5
  ret void
}
!0 = !{!"root"}
!1 = !{!"char", !0, i64 0}
!2 = !{!"int", !1, i64 0}
!3 = !{!"float", !1, i64 0}
!4 = !{!2, !2, i64 0}
!5 = !{!3, !3, i64 0}
