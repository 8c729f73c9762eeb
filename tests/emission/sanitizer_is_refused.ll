; compile: -O0
; error: the attribute `sanitize_address`
define void @f() sanitize_address {
  ret void
}
