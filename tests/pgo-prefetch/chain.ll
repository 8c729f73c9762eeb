; The table is fetched 32 iterations ahead and the data 16, but only while the loop has that far to go.
; passes: pgo-prefetch
; expect: icmp uge
; expect: , 32
; expect: add i64 %i, 32
; expect: @llvm.prefetch
; expect: add i64 %i, 16
; expect: @llvm.prefetch
; run: @chain(@zeros, @zeros, @zeros, 40) == -259062912
@zeros = global [40 x i64] zeroinitializer

define i32 @chain(ptr %indices, ptr %table, ptr %data, i64 %n) !prof !0 {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %x32, %loop ]
  %first.at = getelementptr inbounds i64, ptr %indices, i64 %i
  %first = load i64, ptr %first.at
  %second.at = getelementptr inbounds i64, ptr %table, i64 %first
  %second = load i64, ptr %second.at
  %at = getelementptr inbounds i32, ptr %data, i64 %second
  %value = load i32, ptr %at
  %x0 = add i32 %sum, %value
  %x1 = mul i32 %x0, 3
  %x2 = xor i32 %x1, 5
  %x3 = mul i32 %x2, 7
  %x4 = xor i32 %x3, 9
  %x5 = mul i32 %x4, 11
  %x6 = xor i32 %x5, 13
  %x7 = mul i32 %x6, 15
  %x8 = xor i32 %x7, 17
  %x9 = mul i32 %x8, 19
  %x10 = xor i32 %x9, 21
  %x11 = mul i32 %x10, 23
  %x12 = xor i32 %x11, 25
  %x13 = mul i32 %x12, 27
  %x14 = xor i32 %x13, 29
  %x15 = mul i32 %x14, 31
  %x16 = xor i32 %x15, 33
  %x17 = mul i32 %x16, 35
  %x18 = xor i32 %x17, 37
  %x19 = mul i32 %x18, 39
  %x20 = xor i32 %x19, 41
  %x21 = mul i32 %x20, 43
  %x22 = xor i32 %x21, 45
  %x23 = mul i32 %x22, 47
  %x24 = xor i32 %x23, 49
  %x25 = mul i32 %x24, 51
  %x26 = xor i32 %x25, 53
  %x27 = mul i32 %x26, 55
  %x28 = xor i32 %x27, 57
  %x29 = mul i32 %x28, 59
  %x30 = xor i32 %x29, 61
  %x31 = mul i32 %x30, 63
  %x32 = xor i32 %x31, 65
  %next = add nuw i64 %i, 1
  %again = icmp ult i64 %next, %n
  br i1 %again, label %loop, label %done, !prof !1
done:
  ret i32 %x32
}

!0 = !{!"function_entry_count", i64 10}
!1 = !{!"branch_weights", i32 1000000, i32 10}

!llvm.module.flags = !{!90}
!90 = !{i32 1, !"ProfileSummary", !91}
!91 = !{!92}
!92 = !{!"DetailedSummary", !93}
!93 = !{!94, !95}
!94 = !{i32 990000, i64 100, i32 5}
!95 = !{i32 999999, i64 2, i32 9}
