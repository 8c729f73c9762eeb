; A constructor, a destructor, a thread-local and an argument: `terrace run start_up.ll word`.
; passes: -O2
; expect: load volatile i32, ptr @count
@count = dso_local thread_local global i32 5
@format = private constant [7 x i8] c"%s %d\0A\00"
@end = private constant [4 x i8] c"end\00"
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 65535, ptr @before, ptr null }]
@llvm.global_dtors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 65535, ptr @after, ptr null }]

declare i32 @printf(ptr, ...)
declare i32 @puts(ptr)

define internal void @before() {
  %old = load volatile i32, ptr @count
  %new = add i32 %old, 7
  store i32 %new, ptr @count
  ret void
}

define internal void @after() {
  call i32 @puts(ptr @end)
  ret void
}

define i32 @main(i32 %count, ptr %args) {
  %place = getelementptr ptr, ptr %args, i64 1
  %word = load ptr, ptr %place
  %value = load i32, ptr @count
  call i32 (ptr, ...) @printf(ptr @format, ptr %word, i32 %value)
  ret i32 0
}

!llvm.module.flags = !{!0}
!0 = !{i32 7, !"PIE Level", i32 2}
