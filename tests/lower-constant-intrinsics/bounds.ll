; passes: lower-constant-intrinsics

@small = global [10 x i8] zeroinitializer
@large = global [20 x i8] zeroinitializer

; expect: ret i64 17
define i64 @most_of_select(i1 %c) {
  %object = select i1 %c, ptr @small, ptr @large
  %p = getelementptr i8, ptr %object, i64 3
  %size = call i64 @llvm.objectsize.i64.p0(ptr %p, i1 false, i1 true, i1 false)
  ret i64 %size
}

; expect: ret i64 10
define i64 @least_of_phi(i1 %c) {
entry:
  br i1 %c, label %other, label %join
other:
  br label %join
join:
  %p = phi ptr [ @small, %entry ], [ @large, %other ]
  %size = call i64 @llvm.objectsize.i64.p0(ptr %p, i1 true, i1 true, i1 false)
  ret i64 %size
}

; expect: ret i64 -1
define i64 @one_unknown(i1 %c, ptr %unknown) {
  %p = select i1 %c, ptr @small, ptr %unknown
  %size = call i64 @llvm.objectsize.i64.p0(ptr %p, i1 false, i1 true, i1 true)
  ret i64 %size
}

; expect: ret i64 0
define i64 @advancing(ptr %end) {
entry:
  br label %loop
loop:
  %p = phi ptr [ @large, %entry ], [ %next, %loop ]
  %next = getelementptr i8, ptr %p, i64 1
  %again = icmp ne ptr %next, %end
  br i1 %again, label %loop, label %exit
exit:
  %size = call i64 @llvm.objectsize.i64.p0(ptr %p, i1 true, i1 true, i1 false)
  ret i64 %size
}

declare i64 @llvm.objectsize.i64.p0(ptr, i1, i1, i1)
