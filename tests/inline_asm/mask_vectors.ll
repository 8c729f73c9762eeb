; compile: -O2
; expect: kmov
; expect: kandw
; expect: kmov
define i16 @both(i16 %a, i16 %b) "target-cpu"="x86-64-v4" {
  %left = bitcast i16 %a to <16 x i1>
  %right = bitcast i16 %b to <16 x i1>
  %mask = call <16 x i1> asm "kandw $1, $2, $0", "=k,k,k"(<16 x i1> %left, <16 x i1> %right)
  %r = bitcast <16 x i1> %mask to i16
  ret i16 %r
}
