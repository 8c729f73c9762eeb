; The dispatch is copied for the entry, for `once`, and for `twice`, which the training never reached.
; compile: -O1
; expect: *%r
; expect: *%r
; expect: *%r
; expect: *%r
@seen = global i32 0
declare void @trap()

define void @f(ptr %next, ptr %flag) !prof !0 {
entry:
  store volatile ptr blockaddress(@f, %once), ptr %next
  store volatile ptr blockaddress(@f, %twice), ptr %next
  br label %dispatch
dispatch:
  %to = load volatile ptr, ptr %next
  indirectbr ptr %to, [label %once, label %twice, label %done], !prof !1
once:
  store volatile i32 1, ptr @seen
  br label %dispatch
twice:
  %trapped = load volatile i1, ptr %flag
  br i1 %trapped, label %stop, label %dispatch, !prof !2
stop:
  call void @trap()
  br label %done
done:
  ret void
}

!0 = !{!"function_entry_count", i64 1}
!1 = !{!"branch_weights", i32 100000, i32 0, i32 1}
!2 = !{!"branch_weights", i32 1, i32 2000}
