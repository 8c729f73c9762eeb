; passes: simplify
; expect: icmp ugt i32 %x, %y
; expect: icmp sle i32 %x, %y
; expect: icmp slt i32 %x, %y
; run: @greater(-1, 1) == true
; run: @at_most(-1, 1) == true
; run: @all_ones(-1, 1) == true
; run: @all_ones(1, 1) == false
define i1 @greater(i32 %x, i32 %y) {
  %order = call i8 @llvm.ucmp.i8.i32(i32 %x, i32 %y)
  %test = icmp eq i8 %order, 1
  ret i1 %test
}

define i1 @at_most(i32 %x, i32 %y) {
  %order = call i8 @llvm.scmp.i8.i32(i32 %x, i32 %y)
  %test = icmp slt i8 %order, 1
  ret i1 %test
}

define i1 @all_ones(i32 %x, i32 %y) {
  %order = call i8 @llvm.scmp.i8.i32(i32 %x, i32 %y)
  %test = icmp ugt i8 %order, 1
  ret i1 %test
}
