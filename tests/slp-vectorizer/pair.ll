; passes: slp-vectorizer
; expect: load <2 x double>
; expect: fmul <2 x double>
; expect: store <2 x double>
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
define void @scale(ptr noalias %out, ptr %in, double %by) {
  %in1 = getelementptr i8, ptr %in, i64 8
  %out1 = getelementptr i8, ptr %out, i64 8
  %x = load double, ptr %in
  %a = fmul double %x, %by
  store double %a, ptr %out
  %y = load double, ptr %in1
  %b = fmul double %by, %y
  store double %b, ptr %out1
  ret void
}
