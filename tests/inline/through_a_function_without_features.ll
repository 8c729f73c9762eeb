; `@plain` cannot take in `@wide`, but a caller with the feature can take in both.
; passes: inline
; expect: @caller(
; expect-not: call
define internal i32 @wide(i32 %x) "target-features"="+avx2" {
  %y = mul i32 %x, 3
  ret i32 %y
}

define internal i32 @plain(i32 %x) {
  %y = call i32 @wide(i32 %x)
  ret i32 %y
}

define i32 @caller(i32 %x) "target-features"="+avx2" {
  %y = call i32 @plain(i32 %x)
  ret i32 %y
}
