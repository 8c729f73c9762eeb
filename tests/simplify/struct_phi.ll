; passes: simplify, dce
; expect-not: phi {
; expect: phi i1
; run: @f(true, 5) == 5
; run: @f(false, 5) == -1
define i32 @f(i1 %c, i32 %x) {
entry:
  br i1 %c, label %some, label %join
some:
  %made = insertvalue { i1, i32 } { i1 true, i32 poison }, i32 %x, 1
  br label %join
join:
  %option = phi { i1, i32 } [ zeroinitializer, %entry ], [ %made, %some ]
  %present = extractvalue { i1, i32 } %option, 0
  %value = extractvalue { i1, i32 } %option, 1
  %r = select i1 %present, i32 %value, i32 -1
  ret i32 %r
}
