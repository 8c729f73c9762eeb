; In the caller, the first load would be checked and the second would be undefined for a null pointer.
; passes: argpromotion
; expect: @unchecked(ptr
; expect: @may_read_null(ptr
; expect: @alike(i64
define internal i64 @unchecked(ptr %p) {
  %word = load i64, ptr %p
  ret i64 %word
}

define internal i64 @may_read_null(ptr %p) sanitize_address null_pointer_is_valid {
  %word = load i64, ptr %p
  ret i64 %word
}

define internal i64 @alike(ptr %p) sanitize_address {
  %word = load i64, ptr %p
  ret i64 %word
}

define i64 @caller(ptr %p) sanitize_address {
  %first = call i64 @unchecked(ptr %p)
  %second = call i64 @may_read_null(ptr %p)
  %third = call i64 @alike(ptr %p)
  %both = add i64 %first, %second
  %all = add i64 %both, %third
  ret i64 %all
}
