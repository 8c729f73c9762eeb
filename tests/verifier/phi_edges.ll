define void @f(i1 %c) {
entry:
  br i1 %c, label %join, label %join
join:
  %x = phi i8 [ 1, %entry ] ; error: one entry for each edge
  ret void
}
