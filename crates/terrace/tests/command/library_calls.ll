@format = private constant [23 x i8] c"%s %d %d %d %.3f %.1Lf\00"
@digits = private constant [4 x i8] c"2.5\00"
@bye = private constant [5 x i8] c"\0Abye\00"
@buffer = internal global [32 x i64] zeroinitializer

declare void @qsort(ptr, i64, i64, ptr)
declare double @strtod(ptr, ptr)
declare i32 @vprintf(ptr, ptr)
declare i32 @puts(ptr)
declare i32 @atexit(ptr)
declare i32 @_setjmp(ptr) returns_twice
declare void @longjmp(ptr, i32)
declare void @exit(i32)

define internal i32 @compare(ptr %left, ptr %right) {
  %x = load i32, ptr %left
  %y = load i32, ptr %right
  %order = sub i32 %x, %y
  ret i32 %order
}

define internal void @say(ptr %format, ...) {
  %list = alloca [24 x i8], align 16
  call void @llvm.va_start(ptr %list)
  call i32 @vprintf(ptr %format, ptr %list)
  call void @longjmp(ptr @buffer, i32 7)
  unreachable
}

define internal void @leave() {
  call i32 @puts(ptr @bye)
  ret void
}

define i32 @main(i32 %count, ptr %args) {
  %numbers = alloca [3 x i32]
  call i32 @atexit(ptr @leave)
  %jumped = call i32 @_setjmp(ptr @buffer)
  %is_first = icmp eq i32 %jumped, 0
  br i1 %is_first, label %work, label %end
work:
  store [3 x i32] [i32 3, i32 1, i32 2], ptr %numbers
  call void @qsort(ptr %numbers, i64 3, i64 4, ptr @compare)
  %sorted = load [3 x i32], ptr %numbers
  %a = extractvalue [3 x i32] %sorted, 0
  %b = extractvalue [3 x i32] %sorted, 1
  %c = extractvalue [3 x i32] %sorted, 2
  %second = getelementptr ptr, ptr %args, i64 1
  %word = load ptr, ptr %second
  %real = call double @strtod(ptr @digits, ptr null)
  call void (ptr, ...) @say(ptr @format, ptr %word, i32 %a, i32 %b, i32 %c, double %real, x86_fp80 0xK3FFFC000000000000000)
  unreachable
end:
  call void @exit(i32 %jumped)
  unreachable
}
