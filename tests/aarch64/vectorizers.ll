; compile: -O2
target triple = "aarch64-unknown-linux-gnu"

; expect: loop:
; expect: fmul	v
define void @loop(ptr noalias %to, ptr %from, i64 %count) {
entry:
  br label %body
body:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %source = getelementptr inbounds float, ptr %from, i64 %i
  %x = load float, ptr %source
  %y = fmul float %x, %x
  %target = getelementptr inbounds float, ptr %to, i64 %i
  store float %y, ptr %target
  %next = add nuw nsw i64 %i, 1
  %more = icmp slt i64 %next, %count
  br i1 %more, label %body, label %done
done:
  ret void
}

; expect: straight:
; expect: fadd	v0.2d
define void @straight(ptr noalias %to, ptr %from) {
  %from1 = getelementptr i8, ptr %from, i64 8
  %to1 = getelementptr i8, ptr %to, i64 8
  %a = load double, ptr %from
  %b = load double, ptr %from1
  %x = fadd double %a, 1.0
  %y = fadd double %b, 1.0
  store double %x, ptr %to
  store double %y, ptr %to1
  ret void
}
