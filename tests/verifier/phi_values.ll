define void @f(i1 %c) {
entry:
  br i1 %c, label %join, label %join
join:
  %x = phi i8 [ 1, %entry ], [ 2, %entry ] ; error: different values for one predecessor
  ret void
}
