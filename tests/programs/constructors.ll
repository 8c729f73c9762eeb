; Constructors run before `main`, the lowest priority first.
; prints: first
; prints: second
; prints: main

@llvm.global_ctors = appending global [2 x { i32, ptr, ptr }] [
  { i32, ptr, ptr } { i32 300, ptr @second, ptr null },
  { i32, ptr, ptr } { i32 200, ptr @first, ptr null }
]
@first.name = private constant [6 x i8] c"first\00"
@second.name = private constant [7 x i8] c"second\00"
@main.name = private constant [5 x i8] c"main\00"

declare i32 @puts(ptr)

define internal void @second() {
  call i32 @puts(ptr @second.name)
  ret void
}

define internal void @first() {
  call i32 @puts(ptr @first.name)
  ret void
}

define i32 @main() {
  call i32 @puts(ptr @main.name)
  ret i32 0
}
