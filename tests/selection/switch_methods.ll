; A dense run becomes a table, a few targets a bit test, and a lone value a comparison.
; compile: -O2
; expect: *%r
; run: @classify(-2) == 1
; run: @classify(1) == 4
; run: @classify(2) == 0
; run: @classify(1009) == 5
; run: @classify(1010) == 0
; run: @classify(70000) == 2
define i32 @classify(i32 %x) optnone noinline {
entry:
  switch i32 %x, label %done [ i32 -2, label %a  i32 -1, label %b  i32 0, label %c  i32 1, label %d
                               i32 1000, label %e  i32 1009, label %e  i32 1020, label %e  i32 1033, label %e
                               i32 70000, label %b ]
a:
  br label %done
b:
  br label %done
c:
  br label %done
d:
  br label %done
e:
  br label %done
done:
  %kind = phi i32 [ 0, %entry ], [ 1, %a ], [ 2, %b ], [ 3, %c ], [ 4, %d ], [ 5, %e ]
  ret i32 %kind
}
