; passes: loop-unroll, simplifycfg, simplify, simplifycfg
; expect-not: phi
; run: @steps(1) == 128
define i32 @steps(i32 %start) {
entry:
  br label %again
again:
  %size = phi i64 [ 100, %entry ], [ %rest, %again ]
  %value = phi i32 [ %start, %entry ], [ %doubled, %again ]
  %half = lshr i64 %size, 1
  %rest = sub i64 %size, %half
  %doubled = shl i32 %value, 1
  %more = icmp ugt i64 %rest, 1
  br i1 %more, label %again, label %done
done:
  ret i32 %doubled
}
