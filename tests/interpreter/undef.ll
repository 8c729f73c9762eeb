; Fresh memory is undefined bit by bit, so setting one bit field of it defines that field.

; run: @fresh() == undef
define i32 @fresh() {
  %slot = alloca i32
  %value = load i32, ptr %slot
  ret i32 %value
}

; run: @bit_field(5, 4) == true
; run: @bit_field(5, 0) is undefined: the condition has undefined bits
define i1 @bit_field(i8 %field, i8 %read_at) {
  %slot = alloca i8
  %old = load i8, ptr %slot
  %kept = and i8 %old, 15
  %placed = shl i8 %field, 4
  %new = or i8 %kept, %placed
  %moved = lshr i8 %new, %read_at
  %bit = trunc i8 %moved to i1
  br i1 %bit, label %set, label %clear
set:
  ret i1 true
clear:
  ret i1 false
}
