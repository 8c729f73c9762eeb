; run: @f(3) == 3
define i32 @f(i32 %x) {
  %none = phi i32
  %frozen = freeze i32 %none
  %zero = sub i32 %frozen, %frozen
  %same = add i32 %x, %zero
  ret i32 %same
}
