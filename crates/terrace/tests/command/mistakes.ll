@table = constant [4 x i32] zeroinitializer, align 4
declare i32 @takes(i32)
declare i32 @unknown(...)
declare fastcc void @fast()
declare void @free(ptr)

define ptr @mistakes(i32 %x, <2 x i32> %v) {
  %slot = alloca [4 x i32], align 4
  %variable = alloca ptr
  store i32 0, ptr null ; warning: a write through a null pointer
  store ptr null, ptr %variable
  %pointer = load ptr, ptr %variable
  %field = getelementptr i8, ptr %pointer, i64 8
  %a = load i32, ptr %field ; warning: a read through a null pointer
  %odd = getelementptr i8, ptr %slot, i64 2
  %b = load i32, ptr %odd, align 4 ; warning: alignment 4 at an address aligned to 2
  %end = getelementptr [4 x i32], ptr %slot, i64 0, i64 4
  store i32 1, ptr %end ; warning: at offset 16 of an object of 16 bytes
  %c = udiv i32 %x, 0 ; warning: division by zero
  %d = srem <2 x i32> %v, <i32 1, i32 0> ; warning: division by zero
  %e = shl i32 %x, 32 ; warning: a shift by 32 bits or more
  %f = extractelement <2 x i32> %v, i32 2 ; warning: a lane past
  %g = call i32 @takes(i64 1) ; warning: argument 1 of `@takes` is i64
  %h = call i32 @takes() ; warning: takes 1 arguments, but gets 0
  call void @fast() ; warning: another calling convention
  store i32 1, ptr @table ; warning: a write to the constant `@table`
  call void @llvm.memcpy(ptr %odd, ptr %slot, i64 4, i1 false) ; warning: overlap
  call void @llvm.memset(ptr %odd, i8 0, i64 15, i1 false) ; warning: a write of 15 bytes at offset 2
  call void @free(ptr %slot) ; warning: not on the heap
  ret ptr %odd ; warning: stack slot is returned
}

define void @fine(ptr %other) {
  %slot = alloca [4 x i32], align 4
  %variable = alloca ptr
  store volatile i32 0, ptr null
  store ptr null, ptr %variable
  %a = call i32 @unknown(ptr %variable)
  %pointer = load ptr, ptr %variable
  %b = load i32, ptr %pointer
  %last = getelementptr i32, ptr %slot, i64 3
  store i32 1, ptr %last
  call void @llvm.memmove(ptr %slot, ptr %slot, i64 16, i1 false)
  call void @llvm.memcpy(ptr null, ptr %other, i64 0, i1 false)
  ret void
dead:
  store i32 0, ptr null
  ret void
}
