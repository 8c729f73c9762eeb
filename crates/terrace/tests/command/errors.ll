@a = common global i32 1 ; error: must be zero
declare void @d(i32 nonnull) ; error: does not apply

define i32 @syntax(i32 %x) {
  %a = ad i32 %x, 1 ; error: `ad`
  %b = add i32 %a, %missing ; error: `%missing` is not defined
  %c = add i64 %b, 1 ; error: i32
  %d = zext i32 %b to i8 ; error: invalid cast
  ret i32 %b
}

define void @unfinished() {
  %x = add i32 1, 2
} ; error: expected

define i32 @meaning(i1 %c) {
entry:
  br i1 %c, label %then, label %end
then:
  %x = add i32 1, 2
  br label %end
end:
  %p = phi i32 [ 0, %entry ] ; error: one entry for each edge
  %q = phi i32 [ 0, %entry ], [ %x, %then ]
  %y = add i32 %x, 1 ; error: does not dominate
  ret void ; error: result type
}
