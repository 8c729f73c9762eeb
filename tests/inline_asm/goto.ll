; Outputs and phis hold on every way out, and a label may be the next block too.
; run: @sign(-4) == -5
; run: @sign(0) == 7
; run: @sign(4) == 5
; only: native
define i32 @sign(i32 %x) {
entry:
  %next = callbr i32 asm "lea 1(${1:q}), $0; test $1, $1; js ${2:l}; jz ${3:l}; jmp ${4:l}", "=&r,r,!i,!i,!i"(i32 %x)
      to label %positive [label %negative, label %done, label %positive]
positive:
  br label %done
negative:
  %less = sub i32 %next, 2
  br label %done
done:
  %result = phi i32 [ 7, %entry ], [ %next, %positive ], [ %less, %negative ]
  ret i32 %result
}
