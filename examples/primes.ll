; The test suite runs this program too.
; only: native
; prints: 78498 primes below 1000000
source_filename = "primes.c"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

@is_composite = internal global [1000000 x i8] zeroinitializer, align 16
@.str = private unnamed_addr constant [20 x i8] c"%d primes below %d\0A\00", align 1

; Function Attrs: nounwind uwtable
define dso_local i32 @main() #0 {
entry:
  %retval = alloca i32, align 4
  %count = alloca i32, align 4
  %number = alloca i64, align 8
  store i32 0, ptr %retval, align 4
  call void @llvm.lifetime.start.p0(ptr %count) #3
  store i32 0, ptr %count, align 4, !tbaa !4
  call void @llvm.lifetime.start.p0(ptr %number) #3
  store i64 2, ptr %number, align 8, !tbaa !8
  br label %for.cond

for.cond:                                         ; preds = %for.inc, %entry
  %0 = load i64, ptr %number, align 8, !tbaa !8
  %cmp = icmp slt i64 %0, 1000000
  br i1 %cmp, label %for.body, label %for.cond.cleanup

for.cond.cleanup:                                 ; preds = %for.cond
  call void @llvm.lifetime.end.p0(ptr %number) #3
  br label %for.end

for.body:                                         ; preds = %for.cond
  %1 = load i64, ptr %number, align 8, !tbaa !8
  %arrayidx = getelementptr inbounds [1000000 x i8], ptr @is_composite, i64 0, i64 %1
  %2 = load i8, ptr %arrayidx, align 1, !tbaa !10
  %tobool = icmp ne i8 %2, 0
  br i1 %tobool, label %if.end, label %if.then

if.then:                                          ; preds = %for.body
  %3 = load i32, ptr %count, align 4, !tbaa !4
  %inc = add nsw i32 %3, 1
  store i32 %inc, ptr %count, align 4, !tbaa !4
  %4 = load i64, ptr %number, align 8, !tbaa !8
  call void @cross_out_multiples(i64 noundef %4)
  br label %if.end

if.end:                                           ; preds = %if.then, %for.body
  br label %for.inc

for.inc:                                          ; preds = %if.end
  %5 = load i64, ptr %number, align 8, !tbaa !8
  %inc1 = add nsw i64 %5, 1
  store i64 %inc1, ptr %number, align 8, !tbaa !8
  br label %for.cond, !llvm.loop !11

for.end:                                          ; preds = %for.cond.cleanup
  %6 = load i32, ptr %count, align 4, !tbaa !4
  %call = call i32 (ptr, ...) @printf(ptr noundef @.str, i32 noundef %6, i32 noundef 1000000)
  call void @llvm.lifetime.end.p0(ptr %count) #3
  ret i32 0
}

; Function Attrs: nocallback nofree nosync nounwind willreturn memory(argmem: readwrite)
declare void @llvm.lifetime.start.p0(ptr captures(none)) #1

; Function Attrs: nounwind uwtable
define internal void @cross_out_multiples(i64 noundef %prime) #0 {
entry:
  %prime.addr = alloca i64, align 8
  %multiple = alloca i64, align 8
  store i64 %prime, ptr %prime.addr, align 8, !tbaa !8
  call void @llvm.lifetime.start.p0(ptr %multiple) #3
  %0 = load i64, ptr %prime.addr, align 8, !tbaa !8
  %1 = load i64, ptr %prime.addr, align 8, !tbaa !8
  %mul = mul nsw i64 %0, %1
  store i64 %mul, ptr %multiple, align 8, !tbaa !8
  br label %for.cond

for.cond:                                         ; preds = %for.inc, %entry
  %2 = load i64, ptr %multiple, align 8, !tbaa !8
  %cmp = icmp slt i64 %2, 1000000
  br i1 %cmp, label %for.body, label %for.cond.cleanup

for.cond.cleanup:                                 ; preds = %for.cond
  call void @llvm.lifetime.end.p0(ptr %multiple) #3
  br label %for.end

for.body:                                         ; preds = %for.cond
  %3 = load i64, ptr %multiple, align 8, !tbaa !8
  %arrayidx = getelementptr inbounds [1000000 x i8], ptr @is_composite, i64 0, i64 %3
  store i8 1, ptr %arrayidx, align 1, !tbaa !10
  br label %for.inc

for.inc:                                          ; preds = %for.body
  %4 = load i64, ptr %prime.addr, align 8, !tbaa !8
  %5 = load i64, ptr %multiple, align 8, !tbaa !8
  %add = add nsw i64 %5, %4
  store i64 %add, ptr %multiple, align 8, !tbaa !8
  br label %for.cond, !llvm.loop !13

for.end:                                          ; preds = %for.cond.cleanup
  ret void
}

; Function Attrs: nocallback nofree nosync nounwind willreturn memory(argmem: readwrite)
declare void @llvm.lifetime.end.p0(ptr captures(none)) #1

declare i32 @printf(ptr noundef, ...) #2

attributes #0 = { nounwind uwtable "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cmov,+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }
attributes #1 = { nocallback nofree nosync nounwind willreturn memory(argmem: readwrite) }
attributes #2 = { "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cmov,+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }
attributes #3 = { nounwind }

!llvm.module.flags = !{!0, !1, !2, !3}
!llvm.errno.tbaa = !{!4}

!0 = !{i32 1, !"wchar_size", i32 4}
!1 = !{i32 8, !"PIC Level", i32 2}
!2 = !{i32 7, !"PIE Level", i32 2}
!3 = !{i32 7, !"uwtable", i32 2}
!4 = !{!5, !5, i64 0}
!5 = !{!"int", !6, i64 0}
!6 = !{!"omnipotent char", !7, i64 0}
!7 = !{!"Simple C/C++ TBAA"}
!8 = !{!9, !9, i64 0}
!9 = !{!"long", !6, i64 0}
!10 = !{!6, !6, i64 0}
!11 = distinct !{!11, !12}
!12 = !{!"llvm.loop.mustprogress"}
!13 = distinct !{!13, !12}
