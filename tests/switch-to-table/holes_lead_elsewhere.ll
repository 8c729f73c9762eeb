; The cases share a block that has no phis, and the values between them must not go there.
; passes: switch-to-table
; run: @pick(4, 9) == 10
; run: @pick(5, 9) == 3
define i32 @pick(i32 %kind, i32 %x) {
entry:
  switch i32 %kind, label %done [ i32 2, label %some
                                  i32 4, label %some
                                  i32 7, label %some ]
some:
  %next = add i32 %x, 1
  br label %done
done:
  %result = phi i32 [ 3, %entry ], [ %next, %some ]
  ret i32 %result
}
