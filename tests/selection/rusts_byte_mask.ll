; `_mm_movemask_epi8(_mm_cmpeq_epi8(a, b))` as Rust's library writes it.
; passes: -O2
; compile: -O2
; expect: pcmpeqb
; expect-not: psrlw
; expect-not: pcmp
; expect: pmovmskb
; run: @matches(<i64 256, i64 -1>, <i64 0, i64 -1>) == -3
define i16 @matches(<2 x i64> %a, <2 x i64> %b) {
  %x = bitcast <2 x i64> %a to <16 x i8>
  %y = bitcast <2 x i64> %b to <16 x i8>
  %equal = icmp eq <16 x i8> %x, %y
  %bytes = sext <16 x i1> %equal to <16 x i8>
  %words = bitcast <16 x i8> %bytes to <2 x i64>
  %again = bitcast <2 x i64> %words to <16 x i8>
  %is_negative = icmp slt <16 x i8> %again, zeroinitializer
  %signs = sext <16 x i1> %is_negative to <16 x i8>
  %low = lshr <16 x i8> %signs, splat (i8 7)
  %flags = trunc <16 x i8> %low to <16 x i1>
  %mask = bitcast <16 x i1> %flags to i16
  ret i16 %mask
}
