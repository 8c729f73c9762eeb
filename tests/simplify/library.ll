; passes: -O2
; expect: ret i64 5
@text = private constant [6 x i8] c"hello\00"
declare i64 @strlen(ptr)
define i64 @f() {
  %n = call i64 @strlen(ptr @text)
  ret i64 %n
}
