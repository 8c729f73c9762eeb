; 2^120 + 2^112 + 1 is just above a tie, which rounding twice would miss.
; run: @round_once(1334420292643450700532337556609564673) == 0xR7B81
define bfloat @round_once(i128 %x) {
  %r = uitofp i128 %x to bfloat
  ret bfloat %r
}

; run: @huge_exponent(1.0, 4294967296) == 0xH7C00
define half @huge_exponent(half %x, i64 %n) {
  %r = call half @llvm.ldexp.f16.i64(half %x, i64 %n)
  ret half %r
}
