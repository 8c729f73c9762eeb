; run: @tied_and_fixed(6, 7) == 43
; run: @early_clobber(5) == 15
; run: @carry(-1, 1) == true
; run: @intel(20) == 42
; only: native
define i64 @tied_and_fixed(i64 %x, i64 %y) {
  %product = call i64 asm "mulq $2; add $3, $0", "={ax},0,rm,i,~{dx}"(i64 %x, i64 %y, i64 1)
  ret i64 %product
}

define i32 @early_clobber(i32 %x) {
  %sum = call i32 asm "mov $1, $0; add $0, $0; add $1, $0", "=&r,r"(i32 %x)
  ret i32 %sum
}

define i1 @carry(i32 %x, i32 %y) {
  %results = call { i32, i8 } asm "add $3, $0", "=r,={@ccc},0,r"(i32 %x, i32 %y)
  %flag = extractvalue { i32, i8 } %results, 1
  %carry = trunc i8 %flag to i1
  ret i1 %carry
}

define i32 @intel(i32 %x) {
  %result = call i32 asm inteldialect "lea $0, [2*${1:q} + $2]", "=r,r,i"(i32 %x, i32 2)
  ret i32 %result
}
