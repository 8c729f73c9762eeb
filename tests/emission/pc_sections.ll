; compile: -O2
; expect: lock
; expect: covered
; expect: .long
; expect: .uleb128
; expect: atomics
; expect: .long
define i32 @count(ptr %counter) !pcsections !0 {
  %old = atomicrmw add ptr %counter, i32 1 seq_cst, !pcsections !2
  call void @llvm.pseudoprobe(i64 1, i64 1, i32 0, i64 -1)
  ret i32 %old
}

!0 = !{!"covered!C", !1}
!1 = !{i64 300}
!2 = !{!"atomics"}
