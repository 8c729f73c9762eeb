; Nodes with equal contents are one node, or alias analysis would tell these two types apart. Distinct ones are not.
; expect: store i32 0, ptr %p, align 4, !tbaa !0
; expect: store i32 1, ptr %p, align 4, !tbaa !0
; expect: !loops = !{!1, !2}
; expect: !1 = distinct !{!1}
; expect: !2 = distinct !{!2}
define void @f(ptr %p) {
  store i32 0, ptr %p, !tbaa !0
  store i32 1, ptr %p, !tbaa !1
  ret void
}

!loops = !{!4, !5}
!0 = !{!2, !2, i64 0}
!1 = !{!3, !3, i64 0}
!2 = !{!"int", !{!"root"}, i64 0}
!3 = !{!"int", !{!"root"}, i64 0}
!4 = distinct !{!4}
!5 = distinct !{!5}
